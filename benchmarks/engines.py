"""Each engine as a function from a NumPy array to NumPy arrays, on the files in the current folder."""

import functools
import importlib.util
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from types import SimpleNamespace

import numpy as np

PROTOTXT, CAFFEMODEL, ONNX, MNN_MODEL = "deploy.prototxt", "weights.caffemodel", "model.onnx", "model.mnn"
NCNN_DEFINITION, NCNN_WEIGHTS = "model.ncnn.param", "model.ncnn.bin"
SAMPLES, PLACEMENT, ONNX_INT8 = "samples.npy", "int8.json", "int8.onnx"

Run = Callable[[np.ndarray], list[np.ndarray]]
Engine = Callable[[tuple[int, ...], Sequence[str], int], Run]  # from the input's shape, output names and threads


def _ours(mode: str, precision: str = "float32") -> Engine:
    def load(shape: tuple[int, ...], outputs: Sequence[str], threads: int) -> Run:
        import caffe_lite as caffe

        getattr(caffe, f"set_mode_{mode}")()
        caffe.set_num_threads(threads)
        net = caffe.Net(PROTOTXT, caffe.TEST, weights=CAFFEMODEL)
        net.blobs[net.inputs[0]].reshape(*shape)
        if precision != "int8":
            net.acl.set_precision(precision)
        elif Path(PLACEMENT).exists():
            net.load_placement(PLACEMENT)
        else:
            net.quantize({net.inputs[0]: x} for x in np.load(SAMPLES))
            net.save_placement(PLACEMENT)
        return lambda x: list(net.forward(**{net.inputs[0]: x}).values())

    return load


def _opencv(shape: tuple[int, ...], outputs: Sequence[str], threads: int) -> Run:
    import cv2

    cv2.setNumThreads(threads)
    net = cv2.dnn.readNetFromCaffe(PROTOTXT, CAFFEMODEL)
    last_layers = net.getUnconnectedOutLayersNames()

    def run(x: np.ndarray) -> list[np.ndarray]:
        net.setInput(x)
        return list(net.forward(last_layers))

    return run


def _quantised_onnx() -> str:
    """By ONNX Runtime's quantiser, with a scale for each output channel and the 7-bit weights that AVX2 needs."""
    if not Path(ONNX_INT8).exists():
        import onnxruntime
        from onnxruntime import quantization

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()  # which fold BatchNorm and Scale into the convolutions
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = "folded.onnx"
        (source,) = onnxruntime.InferenceSession(ONNX, options, ["CPUExecutionProvider"]).get_inputs()
        samples = ({source.name: x} for x in np.load(SAMPLES))
        reader = SimpleNamespace(get_next=lambda: next(samples, None))
        settings = {"per_channel": True, "reduce_range": True, "activation_type": quantization.QuantType.QUInt8}
        quantization.quantize_static(options.optimized_model_filepath, ONNX_INT8, reader, **settings)
    return ONNX_INT8


def _onnx_runtime(shape: tuple[int, ...], outputs: Sequence[str], threads: int, in_int8: bool = False) -> Run:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(_quantised_onnx() if in_int8 else ONNX, options, ["CPUExecutionProvider"])
    (source,) = session.get_inputs()
    return lambda x: session.run(None, {source.name: x})


def _openvino(shape: tuple[int, ...], outputs: Sequence[str], threads: int, in_int8: bool = False) -> Run:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # no usage reports
    import openvino

    core = openvino.Core()
    model = core.read_model(_quantised_onnx() if in_int8 else ONNX)
    model.reshape(list(shape))
    compiled = core.compile_model(model, "CPU", {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"})
    request = compiled.create_infer_request()
    return lambda x: list(request.infer(x, share_inputs=True, share_outputs=True).values())


def _mnn(shape: tuple[int, ...], outputs: Sequence[str], threads: int) -> Run:
    import MNN

    if not Path(MNN_MODEL).exists():
        arguments = ["-f", "CAFFE", "--prototxt", PROTOTXT, "--modelFile", CAFFEMODEL, "--MNNModel", MNN_MODEL]
        subprocess.run(
            [sys.executable, "-c", "import sys, _tools; _tools.mnnconvert(sys.argv)", *arguments], check=True
        )
    interpreter = MNN.Interpreter(MNN_MODEL)
    session = interpreter.createSession({"numThread": threads, "precision": "high"})
    source = interpreter.getSessionInput(session)
    interpreter.resizeTensor(source, shape)
    interpreter.resizeSession(session)

    def wrap(array: np.ndarray) -> object:
        return MNN.Tensor(array.shape, MNN.Halide_Type_Float, array, MNN.Tensor_DimensionType_Caffe)

    results = [interpreter.getSessionOutput(session, name) for name in outputs]
    copies = [wrap(np.zeros(result.getShape(), np.float32)) for result in results]

    def run(x: np.ndarray) -> list[np.ndarray]:
        source.copyFrom(wrap(x))
        interpreter.runSession(session)
        for result, copy in zip(results, copies):
            result.copyToHostTensor(copy)
        return [copy.getNumpyData() for copy in copies]

    return run


def _ncnn(shape: tuple[int, ...], outputs: Sequence[str], threads: int) -> Run:
    import ncnn

    if not Path(NCNN_WEIGHTS).exists():  # the converter's program, since its Python wrapper needs PyTorch
        converter = Path(importlib.util.find_spec("pnnx").origin).with_name("pnnx")
        subprocess.run([converter, ONNX, "fp16=0", f"inputshape={[1, *shape[1:]]}".replace(" ", "")], check=True)
    net = ncnn.Net()
    net.opt.num_threads = threads
    for lower_precision in "use_fp16_packed", "use_fp16_storage", "use_fp16_arithmetic", "use_bf16_storage":
        setattr(net.opt, lower_precision, False)
    net.load_param(NCNN_DEFINITION)
    net.load_model(NCNN_WEIGHTS)

    def results_of(image: np.ndarray) -> list[np.ndarray]:
        with net.create_extractor() as extractor:
            extractor.input("in0", ncnn.Mat(image).clone())
            return [np.array(extractor.extract(name)[1]) for name in net.output_names()]

    return lambda x: [result for image in x for result in results_of(image)]  # it has no batches


ENGINES: dict[str, Engine] = {
    "caffe_lite": _ours("cpu"),
    "caffe_lite bfloat16": _ours("cpu", "bfloat16"),
    "caffe_lite int8": _ours("cpu", "int8"),
    "caffe_lite OpenCL": _ours("gpu"),
    "OpenVINO": _openvino,
    "ONNX Runtime": _onnx_runtime,
    "OpenVINO int8": functools.partial(_openvino, in_int8=True),
    "ONNX Runtime int8": functools.partial(_onnx_runtime, in_int8=True),
    "MNN": _mnn,
    "ncnn": _ncnn,
    "OpenCV 4": _opencv,
}
NEED_ONNX = {"OpenVINO", "ONNX Runtime", "OpenVINO int8", "ONNX Runtime int8", "ncnn"}
