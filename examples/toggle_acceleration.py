"""Move the layers of one loaded net between OpenCL and the CPU, and see that its answer stays the same.

    python examples/toggle_acceleration.py

It uses the bundled digit classifier. Without an OpenCL device it warns once and runs everything on the CPU.
"""

import numpy as np

import caffe_lite as caffe
from caffe_lite import acl, demo

net = caffe.Net(demo.PROTOTXT, caffe.TEST, weights=demo.CAFFEMODEL)
net.blobs["data"].data[...] = caffe.io.load_image(demo.IMAGES[7], color=False)[..., 0]
expected = net.forward()["prob"].copy()


def report(title: str) -> None:
    scores = net.forward()["prob"]
    np.testing.assert_allclose(scores, expected, atol=1e-4)
    accelerated = [name for name, placement in net.placement().items() if placement.backend == "opencl"]
    print(f"{title}: digit {scores.argmax()}; on OpenCL: {' '.join(accelerated) or 'nothing'}")


report("CPU mode")

caffe.set_mode_gpu()
report("GPU mode")

net.layer_dict["conv2"].force_bypass_acl_path = True
report("One layer forced to bypass")
net.layer_dict["conv2"].force_bypass_acl_path = False

with acl.flags(bypass="conv,fc"):  # the same as BYPASSACL=0xc
    report("Two classes bypassed")

with net.acl.flags(layers="*1"):  # for this net alone
    report("Layers bypassed by name")

with acl.flags(schedule=True):  # ENABLESCHEDULE=1
    report("CaffeOnACL's fixed rules")

with acl.flags(schedule="auto"):
    report("Measured")

with acl.flags(bypass="pooling"):
    print(f"\n{net.profile(repeats=5)}")
