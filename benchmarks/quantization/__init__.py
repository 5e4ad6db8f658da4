"""What each recipe costs and saves on pretrained models."""
