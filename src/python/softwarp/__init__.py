"""Softwarp runs CUDA programs on the CPU, as a virtual NVIDIA GPU."""
