"""`python -m caffe_lite`: the command line."""

import sys

if __name__ == "__main__":
    if not (sys.flags.isolated or getattr(sys.flags, "safe_path", False)):
        del sys.path[0]  # the working folder, which may be a stranger's model's

    from caffe_lite.cli import main

    main(prog_name="caffe-lite")
