"""Standing in for `caffe` and `cv2`."""
