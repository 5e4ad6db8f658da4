"""The simulator, on PTX from a compiler that shares nothing with ours."""
