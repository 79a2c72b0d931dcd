"""What old libraries took and today's refuse, in files of either Python. The values are those that they gave."""

import sys

import pytest

from caffe_lite import demo

any_python = pytest.mark.parametrize("version", ["#!python2", "#!python3", "# either"])
CASES = {
    "an array of one value": (
        """
        import math, struct
        row, out = np.array([[2.25]]), np.zeros(2)
        out[0] = row
        out[1] += row
        show('%.2f' % row, '%d,%s' % (row, row[0]), float(row), int(row), math.sqrt(row), len(struct.pack('f', row)))
        show(*out.tolist())
        """,
        "2.25 2,[2.25] 2.25 2 1.5 4 2.25 2.25",
    ),
    "an array of one value stays one where it can": (
        """
        row, objects = np.ones(1), np.empty(2, object)
        objects[0] = row
        show(objects[0].ndim, (row % 2).ndim, (3 % row).ndim)
        """,
        "1 1 1",
    ),
    "no threshold for printing": (
        """
        for threshold in 'nan', np.nan, 5:
            np.set_printoptions(threshold=threshold)
            show('...' in str(np.zeros(2000)))
        """,
        "False False True",
    ),
    "a number for an order": (
        """
        x = np.arange(4).reshape(2, 2)
        show(x.flatten(1)[1], x.ravel(0)[1], x.flatten(order='F')[1], x.flatten()[1])
        """,
        "2 1 2 1",
    ),
    "import star": (
        """
        from numpy import *
        show(max(-3, 0), min(5, 0), type(abs(-1)).__name__, mat([1]).ndim, product([2, 3]), Inf, sum([[1], [2]]))
        """,
        "0 0 int 2 6 inf 3",
    ),
}


@any_python
@pytest.mark.parametrize("code, printed", CASES.values(), ids=CASES)
def test_numpy(words, version, code, printed):
    start = f"        {version}\n        import sys, numpy as np\n"
    start += "        def show(*values): sys.stdout.write(' '.join(map(str, values)) + ' ')"
    assert words(start + code) == printed.split()


@any_python
def test_opencv(words, version):
    pytest.importorskip("cv2")
    code = f"""\
        {version}
        import cv2, numpy as np
        net = cv2.dnn.readNetFromCaffe({str(demo.PROTOTXT)!r}, {str(demo.CAFFEMODEL)!r})
        names, ids = net.getLayerNames(), net.getUnconnectedOutLayers()
        print(' '.join([names[i[0] - 1] for i in ids] + [names[i - 1] for i in ids] + [names[ids[0][0] - 1]]))
        kept = cv2.dnn.NMSBoxes([[0, 0, 5, 5], [9, 9, 5, 5]], [0.6, 0.9], 0.5, 0.4)
        print(' '.join(map(str, kept[:, 0].tolist() + kept.flatten().tolist() + [kept.sum(), len(kept)])))
        picture = np.zeros((9, 9), np.uint8)
        cv2.rectangle(picture, (np.float32(1.5), 1.5), (4, 4), 1)
        _, contours, _ = cv2.findContours(picture, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        print(contours[0].min())
    """
    assert words(code) == ["prob"] * 3 + ["1", "0", "1", "0", "1", "2", "1"]


@pytest.mark.skipif(sys.platform != "linux", reason="only there did workers always fork")
@pytest.mark.parametrize("choice, printed", [("pass", "fork"), ("multiprocessing.set_start_method('spawn')", "spawn")])
def test_workers_are_forked_unless_the_script_chooses(words, choice, printed):
    assert words(f"import multiprocessing\n{choice}\nprint(multiprocessing.get_start_method())") == [printed]
