"""The extractor of 2D keypoints: the models of Google's MediaPipe Holistic, run by LiteRT."""
