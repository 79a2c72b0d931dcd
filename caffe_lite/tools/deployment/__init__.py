"""From a model as it was trained to one that is ready to run. `job` has the steps in order."""

from caffe_lite.tools.deployment.job import Deployment, deploy

__all__ = ["Deployment", "deploy"]
