"""PyTorch's CUDA build and our runtime, on the stand-ins for NVIDIA's libraries in test/stand-ins."""
