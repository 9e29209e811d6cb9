"""The public models that `petpacs models install` knows, and how their authors feed them."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self

from petpacs.config.errors import ModelError
from petpacs.config.record import Record
from petpacs.config.tracer import Tracer
from petpacs.worker.segmentation.installation.description import Answers, describe
from petpacs.worker.segmentation.manifest import Channel, Manifest

_FIVE_FOLDS = ("0", "1", "2", "3", "4")
_LION_RELEASES = "https://github.com/ENHANCE-PET/LION/releases/download"


class Checksum(Record):
    algorithm: Literal["md5", "sha256"]
    digest: str


@dataclass(frozen=True)
class Release:
    """One archive. Releases of one name are installed together."""

    name: str
    version: str
    url: str
    layout: str
    """A pattern for the end of the model folder's path in the archive."""
    folds: tuple[str, ...]
    tracers: tuple[Tracer, ...]
    channels: tuple[Channel, ...]
    lesion_label: int
    trained_on: str
    licence: str
    credit: str
    disease: str | None = None
    checksum: Checksum | None = None

    @property
    def file_name(self) -> str:
        return self.url.rpartition("/")[2]

    def only_for(self, tracer: Tracer | None) -> Self:
        if tracer is None or self.tracers == (tracer,):
            return self
        if tracer not in self.tracers:
            raise ModelError(f"{self.name} {self.version} was not trained for {tracer.upper()}.")
        return replace(self, tracers=(tracer,), version=f"{tracer}-{self.version}")

    def manifest(self, folder: Path) -> Manifest:
        """The names of the other labels come from the folder."""
        answers = Answers(
            name=self.name,
            version=self.version,
            tracers=self.tracers,
            channels=self.channels,
            lesion_labels=(self.lesion_label,),
            # As dicom2nifti and the autoPET files store them. LyROI's authors name none.
            orientation="LAS",
            trained_on=self.trained_on,
            licence=self.licence,
            disease=self.disease,
        )
        return describe(folder, answers)


def _lion(tracer: Tracer, release: str, file: str, dataset: str, label: int, count: int) -> Release:
    return Release(
        name="LION",
        version=f"{tracer}-{release}",
        url=f"{_LION_RELEASES}/lionz-v.{release}/{file}",
        layout=f"{dataset}/*__*__*",
        folds=("all",),
        tracers=(tracer,),
        channels=("suv",),
        lesion_label=label,
        trained_on=f"{count:,} {tracer.upper()} PET scans",
        licence="Apache-2.0, as its repository states; none is stated for the weights",
        credit="ENHANCE.PET, doi 10.5281/zenodo.12626789",
    )


def _lyroi(name: str, file: str, plans: str) -> Release:
    return Release(
        name=name,
        version="4177",
        url=f"https://rodare.hzdr.de/record/4177/files/{file}",
        layout=f"Dataset001_LyROI/nnUNetTrainer__{plans}__3d_fullres",
        folds=_FIVE_FOLDS,
        tracers=(Tracer.FDG,),
        channels=("ct", "suv"),
        lesion_label=1,
        trained_on="1,192 FDG PET/CT scans of non-Hodgkin lymphoma (PETAL trial)",
        licence="CC BY-SA 4.0; for research only, and not for clinical workflows",
        credit="Nikulin P et al., doi 10.1007/s00259-026-07810-9",
        disease="lymphoma",
    )


CATALOGUE = [
    _lion(Tracer.FDG, "1.0.3", "clin_pt_fdg_5209_27032026.zip", "Dataset789_Tumors", 11, 5209),
    _lion(Tracer.PSMA, "1.0.0", "clin_pt_psma_2046_25112025.zip", "Dataset711_PSMA", 6, 2046),
    Release(
        name="LesionTracer",
        version="2024",
        url="https://zenodo.org/records/14007247/files/autoPET-3-LesionTracer.zip",
        layout=(
            "Dataset222_AutoPETIII_2024/"
            "autoPET3_Trainer__nnUNetResEncUNetLPlansMultiTalent__3d_fullres_bs3"
        ),
        folds=_FIVE_FOLDS,
        tracers=(Tracer.FDG, Tracer.PSMA),
        channels=("ct", "suv"),
        lesion_label=1,
        trained_on="1,611 FDG and PSMA PET/CT scans (autoPET III)",
        licence="CC BY 4.0",
        credit="Rokuss M et al., arXiv:2409.09478",
        checksum=Checksum(algorithm="md5", digest="566016409b0bd14770c0b57c1f2873f1"),
    ),
    _lyroi("LyROI", "LyROI_Orig.zip", "nnUNetPlans"),
    _lyroi("LyROI-ResM", "LyROI_ResM.zip", "nnUNetResEncUNetMPlans"),
    _lyroi("LyROI-ResL", "LyROI_ResL.zip", "nnUNetResEncUNetLPlans"),
]


def public_names() -> list[str]:
    return list(dict.fromkeys(release.name.lower() for release in CATALOGUE))


def releases_named(name: str, tracer: Tracer | None = None) -> list[Release]:
    named = [release for release in CATALOGUE if release.name.casefold() == name.casefold()]
    if not named:
        raise ModelError(
            f"{name!r} is neither an archive nor one of {', '.join(public_names())}. "
            "`petpacs models add` takes other models."
        )
    suited = [release for release in named if tracer in release.tracers] or named
    return [release.only_for(tracer) for release in suited]
