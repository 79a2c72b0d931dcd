"""Python 2 under `caffe-lite run`. Each expected text is what Python 2.7 prints."""

import textwrap

import pytest

PROGRAMS = {
    "statements": (
        r"""
        import sys
        try:
            raise ValueError, 'x'
        except (KeyError, ValueError), error:
            print 'caught', error
        exec "a = 0777 * 1L"
        print >>sys.stdout, `a`[:3], 1 <> 2, ur'\d', 'C:\users'
        def area((width, height), times=1):
            return width * height * times
        print area((2, 3)), (lambda (a, b): a - b)((5, 1)), [n for n in 1, 2]
        """,
        "caught x\n511 True \\d C:\\users\n6 4 [1, 2]\n",
    ),
    "print": (
        r"""
        for i in range(2):
            print i,
        print
        print 'line\n',
        print 'next', 0.1 + 0.2, 1e20, 2.0
        print ('{} of '
               '{}').format(1, 2)
        print (1, 2)
        """,
        "0 1\nline\nnext 0.3 1e+20 2.0\n1 of 2\n(1, 2)\n",
    ),
    "division": (
        """
        import math, numpy as np
        class Box: pass
        calls = []
        def first():
            calls.append(1)
            return 0
        box, sizes, n = Box(), [9], -7
        box.side = 9
        box.side /= 2
        sizes[first()] /= 2
        n /= 2
        print box.side, sizes, len(calls), n, 7 / 2.0, math.ceil(2.5) / 2, round(2.5) / 2
        whole, alias = (np.arange(4),) * 2
        whole[1:] /= 2
        print alias.tolist(), (np.arange(3) / [2, 2, 2]).tolist(), (np.float32([3]) / 2).tolist()
        print (np.uint8([200]) / 256).tolist(), np.int32(7) / 2
        """,
        "4 [4] 1 -4 3.5 1.5 1.5\n[0, 0, 1, 1] [0, 0, 1] [1.5]\n[0] 3\n",
    ),
    "true division": ("from __future__ import division\nprint 7 / 2", "3.5\n"),
    "builtins": (
        """
        print range(2) + [5], map(None, 'ab', 'c'), filter(str.isdigit, 'a1b2'), zip('a', [1])[0]
        print reduce(max, xrange(4)), round(0.5), round(2.675, 2), round(1250, -2), cmp(1, 2), long('3'), unichr(65)
        print isinstance('', basestring), isinstance(unicode('a'), unicode), apply(max, (1, 2))
        """,
        "[0, 1, 5] [('a', 'c'), ('b', None)] 12 ('a', 1)\n3 1.0 2.67 1300.0 -1 3 A\nTrue True 2\n",
    ),
    "dictionaries and sorts": (
        """
        d = {'a': 1}
        for key in d.keys():
            del d[key]
        d['b'] = 2
        print d.items()[0], d.values() + [3], d.has_key('b'), d.iteritems().next()
        words = ['bb', 'a', 'ccc']
        words.sort(lambda x, y: len(y) - len(x))
        print words, sorted(words, cmp=lambda x, y: x - y, key=len), sorted([1, 2], cmp, None, True)
        """,
        "('b', 2) [2, 3] True ('b', 2)\n['ccc', 'bb', 'a'] ['a', 'bb', 'ccc'] [2, 1]\n",
    ),
    "classes": (
        """
        class Named(type):
            label = 'meta'
        class Count(object):
            __metaclass__ = Named
            def __init__(self, n): self.n = n
            def __iter__(self): return self
            def next(self):
                if not self: raise StopIteration
                self.n -= 1
                return self.n
            def __nonzero__(self): return self.n > 0
            def __cmp__(self, other): return cmp(self.n, other.n)
            def __div__(self, other): return 'divided'
            def has_key(self, key): return 'its own'
        print list(Count(2)), max(Count(3), Count(1)).n, Count(1) / 2, Count(0).has_key(1), Count.label
        """,
        "[1, 0] 3 divided its own meta\n",
    ),
    "modules": (
        """
        import sys, string, itertools, ConfigParser, Queue, urllib, urllib2, subprocess, os.path
        import cPickle as pickle
        from itertools import izip
        reload(sys)
        sys.setdefaultencoding('utf-8')
        sys.argv = ['changed']
        print __import__('sys').argv, sys.maxint > 1, string.join(['a', 'b'], '-'), list(izip('a', 'b'))
        print urllib.quote('a b'), callable(urllib2.urlopen), pickle.loads(pickle.dumps([1]))
        print subprocess.check_output([sys.executable, '-c', 'print(5)']).strip() + '!'
        """,
        "['changed'] True a-b [('a', 'b')]\na%20b True [1]\n5!\n",
    ),
    "text and bytes": (
        r"""
        import csv, pickle, struct
        import numpy as np
        from StringIO import StringIO
        from PIL import Image
        picture = StringIO()
        Image.new('L', (3, 2), 9).save(picture, 'PNG')
        with open('a.png', 'w') as f:
            f.write(picture.getvalue())
        data = str(open('a.png').read())
        print Image.open(StringIO(bytearray(data))).size, Image.open(open('a.png')).getpixel((0, 0)), data[1:4] == 'PNG'
        with open('a.flo', 'wb') as f:
            f.write('PIEH' + struct.pack('i', 7))
            np.float32([1.5]).tofile(f)
        f = open('a.flo', 'rb')
        print f.read(4) == 'PIEH', np.fromfile(f, np.int32, 1)[0], np.fromstring(f.read(), np.float32)[0]
        with open('a.csv', 'wb') as f:
            csv.writer(f).writerow(['x', 1])
        print list(csv.reader(open('a.csv', 'rb'))), open('a.csv', 'rb').readlines()[0].split(',')[0]
        with open('a.pkl', 'w') as f:
            pickle.dump(np.arange(2), f)
        print pickle.load(open('a.pkl')).tolist(), np.loadtxt(StringIO('1 2')).tolist()
        print {'k': 1}['k'.encode('ascii')], 'a'.decode('utf-8') + 'b'.encode('utf-8'), len(np.uint8([1]).tostring())
        """,
        "(3, 2) 9 True\nTrue 7 1.5\n[['x', '1']] x\n[0, 1] [1.0, 2.0]\n1 ab 1\n",
    ),
    "names that are keywords now, and late declarations": (
        r"""
        class Job: async = await = 0755L
        def start(async=False):
            count = 1
            global count
            from math import *
            return async, floor(2.5)
        print start(async=True), count, getattr(Job, 'async'), Job.await
        print 'D:\Nets\Users\u1', u'\N{DIGIT ONE}\u0032', '\\N', r'\N', '#async', len(b'\n')
        """,
        "(True, 2.0) 1 493 493\nD:\\Nets\\Users\\u1 12 \\N \\N #async 1\n",
    ),
    "bytes above 127": (
        r"""
        import struct
        import numpy as np
        with open('a', 'wb') as f:
            f.write(chr(200) + '\x89P\377' + ''.join(map(chr, [195, 169])) + '\xc3\xa9')
        print np.fromfile('a', np.uint8).tolist(), open('a', 'rb').read(4) == '\xc8\x89P\xff'
        print ord(chr(200)), map(ord, '\xc3\xa9\0'), struct.unpack('<H', '\0\x80')[0], np.fromstring('\xff', 'u1')[0]
        print u'\xe9'.encode('utf-8') == '\xc3\xa9', '\xe9'.decode('latin-1') == u'\xe9'
        """,
        "[200, 137, 80, 255, 195, 169, 195, 169] True\n200 [195, 169, 0] 32768 255\nTrue True\n",
    ),
    "NumPy's types until its version 2": (
        """
        import numpy as np
        pixels, total, counts = np.uint8([200, 100, 50]), 0, [0]
        for pixel in pixels:
            total += pixel
            counts[0] += pixel * 2
        print total, counts, sum(pixels), pixels[1] - 128, pixels[0] << 8 | pixels[1], 300 - pixels[0], pixels[2] ** 2
        print (pixels * 256).tolist(), (pixels * -1).tolist(), (pixels + 100).tolist(), (pixels + np.int64(1)).dtype
        floats = np.ones(2, np.float32)
        print (floats * np.float64(2)).dtype, (floats / np.int64(2)).dtype, (floats[0] * 0.5).dtype, [floats[0]]
        print (pixels * np.float32(2)).dtype, ((pixels > 0) * np.uint8(2)).dtype, (pixels * 0.5).dtype
        """,
        "350 [700] 350 -28 51300 100 2500\n[51200, 25600, 12800] [-200, -100, -50] [44, 200, 150] uint8\n"
        "float32 float32 float64 [1.0]\nfloat32 uint8 float64\n",
    ),
    "filters for resizing": (
        """
        import numpy as np
        from PIL import Image
        labels = Image.fromarray(np.uint8([[0, 15]]))
        print np.array(labels.resize((4, 1))).tolist(), np.array(labels.resize((4, 1), Image.BILINEAR)).tolist()
        """,
        "[[0, 0, 15, 15]] [[0, 4, 11, 15]]\n",
    ),
    "crops and fits": (
        """
        import numpy as np
        from PIL import Image, ImageOps
        row = Image.fromarray(np.uint8([[0, 15, 30, 45]]))
        print np.array(row.crop((0.5, 0, 2.5, 1))).tolist(), row.crop().size, np.unique(ImageOps.fit(row, (8, 2)))
        """,
        "[[15, 30]] (4, 1) [ 0 15 30 45]\n",
    ),
    "NumPy's own division": (
        """
        import numpy as np
        print np.divide(7, 2), np.divide([7, 9], np.uint8(2)), np.divide(7, 2.0), np.divide(7, 2, dtype=float)
        print range(np.array([2]))
        """,
        "3 [3 4] 3.5 3.5\n[0, 1]\n",
    ),
    "NumPy until 1.11": (
        """
        import numpy as np
        side, mean = 2.7, np.ones(2)
        x = np.zeros((side, 4.0))
        x[side - 1, :side] = 1
        print x.reshape(side * 0 + 1, -1).tolist(), x[np.float32(1), side - 2], {side: 'kept'}[side], mean == None
        print np.array([[1], [2, 3]]).shape, np.array([1], copy=False).tolist(), x[[slice(1, 2), slice(1)]].shape
        """,
        "[[0.0, 0.0, 0.0, 0.0, 1.0, 1.0, 0.0, 0.0]] 1.0 kept False\n(2,) [1] (1, 1)\n",
    ),
}


@pytest.mark.parametrize("code, printed", PROGRAMS.values(), ids=PROGRAMS)
def test_a_program_prints_what_it_did(run, code, printed):
    result = run(code)
    assert result.stdout == printed, result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert "main.py is Python 2" in result.stderr


def test_tabs_count_as_eight_columns_and_stay_in_strings(run):
    code = b'if True:\r\n        a = """x\r\n\ty"""\r\n\tif a:\r\n\t    print(repr(a))\r\n        print(7 / 2)'
    assert run(code).stdout == "'x\\n\\ty'\n3\n"


def test_a_declared_encoding(words):
    assert words("# coding: gbk\nprint u'猫'  # 狗\n".encode("gbk")) == ["猫"]


def test_bytes_that_are_not_the_declared_utf_8(words):
    assert words(b"# coding: utf-8\nprint map(ord, '\xc3\xa8\\0')[-1], ord('\xe8'), ord(r'\xe8')  # \xe8\n") == [
        "0", "232", "232",
    ]  # fmt: skip


def test_scikit_image_does_not_smooth(words):
    pytest.importorskip("skimage")
    code = "import numpy as np\nfrom skimage.transform import resize\nprint round(resize(np.eye(6), (2, 2))[0, 0], 6)"
    assert words(code) == ["1.0"]


def test_a_warning_names_the_users_line(run):
    result = run("import numpy as np\nfor i in 1, 2:\n    print np.ones(1) / 0\nnp.ones(1) / 0")
    assert [line.split(": ")[0] for line in result.stderr.splitlines() if "RuntimeWarning" in line] == [
        "scripts/main.py:3", "scripts/main.py:4",
    ]  # fmt: skip


def test_a_pickle_that_python_2_wrote(words, tmp_path):
    (tmp_path / "old.pkl").write_bytes(b"(lp0\nS'caf\\xe9'\np1\na.")
    assert words("import cPickle\nprint len(cPickle.load(open('old.pkl'))[0])") == ["4"]


def test_imports_within_a_package(words):
    files = {
        "lib/__init__.py": "from tools import half",
        "lib/tools.py": "import json, deep.part\ndef half(n): return n / 2, json.OURS, deep.part.NAME",
        "lib/json.py": "OURS = 'sibling'",
        "lib/deep/__init__.py": "",
        "lib/deep/part.py": "NAME = 'deep'",
        "lib/absolute.py": "from __future__ import absolute_import\nimport json",
    }
    code = "import lib.absolute\nprint '%s %s %s' % lib.half(7), lib.absolute.json.dumps(1)"
    assert words(code, files=files) == ["3", "sibling", "deep", "1"]


def test_execfile(words):
    assert words("execfile('scripts/more.py')\nprint half", files={"more.py": "print 'in'\nhalf = 7 / 2"}) == [
        "in",
        "3",
    ]


def test_a_python_layer_beside_a_python_3_script(words):
    layer = """
        import caffe
        class Halve(caffe.Layer):
            def reshape(self, bottom, top):
                top[0].reshape(sum(1 for _ in xrange(bottom[0].count / 2)))
            def forward(self, bottom, top): pass
    """
    code = """
        import caffe
        net = caffe.Net(b'input: "x" input_shape { dim: 5 } layer { name: "y" type: "Python" bottom: "x" top: "y" '
            b'python_param { module: "halve" layer: "Halve" } }', caffe.TEST)
        print(f"{net.forward()['y'].size} {5 / 2}")
    """
    assert words(code, files={"halve.py": layer}) == ["2", "2.5"]


def test_no_file_is_changed_or_added(run, tmp_path):
    run("import helper\nprint helper.a", files={"helper.py": "a = 7 / 2"})
    assert sorted(path.name for path in (tmp_path / "scripts").rglob("*")) == ["helper.py", "main.py"]
    assert (tmp_path / "scripts/helper.py").read_text() == "a = 7 / 2"


@pytest.mark.parametrize("folder, record", [("site-packages", "README"), ("target", "old-1.0.dist-info/METADATA")])
def test_an_installed_package_is_not_translated(run, tmp_path, folder, record):
    files = {f"{folder}/either.py": "half = 7 / 2", f"{folder}/old.py": "print 1", f"{folder}/{record}": ""}
    result = run(
        "import either\nprint either.half\nimport old", files=files, PYTHONPATH=str(tmp_path / "scripts" / folder)
    )
    assert result.stdout == "3.5\n"
    assert "SyntaxError" in result.stderr


def test_a_traceback_shows_the_users_own_lines(run):
    helper = """\
        def fail((a, b)):
            try:
                pass
            except KeyError, (c, d):
                pass
            print 'quotient', \\
                a / b
    """
    result = run("import helper\nprint helper.fail((1, 0))", files={"helper.py": helper})
    lines = [line.strip() for line in result.stderr.splitlines()[2:] if line.strip(" ^~")]
    assert [line.rpartition(", line ")[2] for line in lines[:4]] == [
        "2, in <module>", "print helper.fail((1, 0))", "7, in fail", "a / b",
    ]  # fmt: skip
    assert lines[4].startswith("ZeroDivisionError")


@pytest.mark.parametrize("code", ["print 1\nx = 2\nif x print 3\n", "print(1, end='')\nx = f'{1}'\nif x print(3)\n"])
def test_a_real_syntax_error_is_shown_where_it_is(run, code):
    result = run(code)
    assert result.returncode == 1
    assert 'main.py", line 3' in result.stderr
    assert "SyntaxError" in result.stderr


def test_a_notebook(words):
    pytest.importorskip("IPython")
    cells = [
        "%load_ext caffe_lite",
        "print(7 / 2)",
        "import caffe, numpy as np\ndef halves(n):\n    print map(np.int, range(n / 2))[-1]",
        "halves(7)\nprint(7 / 2)",
        "print(f'{7 / 2} {type(range(1)).__name__}')\nhalves(5)",
        "print caffe.Net('net.prototxt', caffe.TEST).blobs.keys()[0]",
    ]
    code = f"""
        from IPython.core.interactiveshell import InteractiveShell
        shell = InteractiveShell.instance()
        for cell in {cells!r}:
            shell.run_cell(cell).raise_error()
    """
    assert words(textwrap.dedent(code), launcher=(), IPYTHONDIR="ipython") == [
        "3.5",
        "2",
        "3",
        "3.5",
        "range",
        "1",
        "x",
    ]
