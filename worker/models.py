"""All that a worker keeps warm between jobs."""

import logging

import torch

from petpacs.config.analysis import AnalysisSettings
from petpacs.config.errors import ModelError
from petpacs.worker.segmentation.models import Segmenters
from petpacs.worker.subtype.library import Classifiers, choose, installed

logger = logging.getLogger(__name__)


class Models:
    def __init__(self, device: str = "auto") -> None:
        self.segmentation = Segmenters(device)
        self.subtype = Classifiers(self.segmentation.device.place)

    def warm_up(self, settings: AnalysisSettings) -> None:
        self.segmentation.warm_up(settings)
        try:
            # A site with no subtype model of its own need not wait for the demo's to load.
            if settings.subtype_model or installed():
                self.subtype.get(choose(settings.subtype_model))
        except ModelError as error:
            logger.error("The subtype model does not load: %s", error)
        except torch.OutOfMemoryError:
            raise
        except Exception:  # The tumour burden does not need it, and each job reports the cause.
            logger.exception("The subtype model does not load")
