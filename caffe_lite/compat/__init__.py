"""Standing in for `caffe` and `cv2`, and for the module names of earlier releases."""
