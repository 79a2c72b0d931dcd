"""`python -m caffe_lite`: the command line."""

import os
import sys

if __name__ == "__main__":
    if sys.path[0] == os.getcwd():  # as `python -m` has it. It may be the folder of a stranger's model
        del sys.path[0]

    from caffe_lite.cli import main

    main(prog_name="caffe-lite")
