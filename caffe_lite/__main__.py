"""`python -m caffe_lite`: the command line."""

from caffe_lite.cli import main

if __name__ == "__main__":
    main(prog_name="caffe-lite")
