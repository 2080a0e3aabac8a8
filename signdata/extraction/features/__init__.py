"""The extractor of pooled image features: timm models, on ONNX Runtime or PyTorch."""
