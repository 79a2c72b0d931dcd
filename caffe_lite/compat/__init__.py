"""What pycaffe has besides nets, and `import caffe`."""
