"""The dose, and what is left of it at the moment to which a frame's values refer."""

import math
import re
from datetime import datetime, time, timedelta

from pydicom import Dataset

from petpacs.config.errors import RefusedError
from petpacs.config.selection import attributes
from petpacs.config.selection.attributes import first_item, named, number, quoted, stated, text
from petpacs.config.selection.frames import acquired_at, local_utc_offset
from petpacs.config.selection.injection import INJECTIONS, injection_of, injections_of
from petpacs.worker.images.suv.required import CORRECT_IT, missing, positive, private_text

_SMALLEST_DOSE_IN_BQ = 10_000
_SAME_MOMENT = timedelta(seconds=2)
_EARLIEST_UPTAKE_S = -3600
_HALF_LIFE_THAT_NEEDS_A_DATE_S = 41_400
_KNOWN_HALF_LIVES_S = {"18f": 6586.0, "64c": 45_720.0, "68ga": 4063.0, "89z": 282_300.0}
"""The nuclides of FDG and the PSMA tracers, by mass number and the start of the element's name."""
_LONGEST_TIME_S = 1e9
_DAY = timedelta(days=1)
_PRIVATE_DECAY_TIMES = ((0x0071, "SIEMENS MED PT", 0x22), (0x0009, "GEMS_PETD_01", 0x0D))
_START_DATE_TIME, _START_TIME = "RadiopharmaceuticalStartDateTime", "RadiopharmaceuticalStartTime"


class Decay:
    def __init__(self, frame: Dataset, scan_start: datetime | None) -> None:
        """`scan_start` is the earliest acquisition time in the frame's series."""
        self._frame = frame
        self._scan_start = scan_start
        self._injection = injection_of(frame)

    def dose_bq(self) -> float:
        self._check_one_injection()
        dose = positive(self._injection, "RadionuclideTotalDose")
        return dose * 1e6 if dose < _SMALLEST_DOSE_IN_BQ else dose

    def remaining_bq(self) -> float:
        if text(self._frame, "DecayCorrection") == "ADMIN":
            return self.dose_bq()
        return self.dose_bq() * math.exp2(-self._elapsed_s(self._reference()) / self._half_life_s())

    def uptake_time_min(self) -> float:
        return self._elapsed_s(self._scan_start or self._reference()) / 60

    def _check_one_injection(self) -> None:
        keywords = ("RadionuclideTotalDose", "RadionuclideHalfLife", _START_DATE_TIME, _START_TIME)
        for other in injections_of(self._frame)[1:]:
            differs = any(text(other, each) != text(self._injection, each) for each in keywords)
            if differs and number(other, "RadionuclideTotalDose"):
                raise RefusedError(
                    f"SUV cannot be computed: {named(INJECTIONS)} lists several injections.",
                    "Export the series in SUV, or with the one injection that it shows.",
                )

    def _half_life_s(self) -> float:
        half_life_s = _seconds(self._injection, "RadionuclideHalfLife", per_second=1)
        nuclide = text(first_item(self._injection, "RadionuclideCodeSequence"), "CodeMeaning")
        key = re.sub(r"\D", "", nuclide) + re.sub(r"[^a-z]", "", nuclide.lower())
        known = (each for start, each in _KNOWN_HALF_LIVES_S.items() if key.startswith(start))
        known_s = next(known, half_life_s)
        if not math.isclose(half_life_s, known_s, rel_tol=0.03):
            raise RefusedError(
                f"SUV cannot be computed: {stated(self._injection, 'RadionuclideHalfLife')}, but "
                f"that of {quoted(nuclide)} is {known_s:g} s.",
                CORRECT_IT,
            )
        return half_life_s

    def _reference(self) -> datetime:
        frame = self._frame
        match text(frame, "DecayCorrection") or text(frame, "DecayCorrected"):
            case "START":
                return self._private_decay_time() or self._series_time() or self._computed_start()
            case "NONE":
                return self._acquired_at() + self._time_of_average_activity()
            case "YES":
                return self._date_time("DecayCorrectionDateTime")
            case "NO":
                return self._date_time("FrameReferenceDateTime")
        raise missing(frame, "DecayCorrection")

    def _private_decay_time(self) -> datetime | None:
        for attribute in _PRIVATE_DECAY_TIMES:
            value = private_text(self._frame, *attribute)
            if moment := attributes.parse_date_time(value, local_utc_offset(self._frame)):
                # An anonymiser that shifts dates often misses this one, so only its clock counts.
                scan = self._scan_start or self._stated_series_time() or moment
                return moment + round((scan - moment) / _DAY) * _DAY
        return None

    def _series_time(self) -> datetime | None:
        """Post-processing can rewrite the series time, so it must agree with the acquisition."""
        moment, start = self._stated_series_time(), self._scan_start
        return moment if moment and start and abs(moment - start) <= _SAME_MOMENT else None

    def _stated_series_time(self) -> datetime | None:
        day = text(self._frame, "SeriesDate") or text(self._frame, "AcquisitionDate")
        return attributes.parse_moment(day, text(self._frame, "SeriesTime"))

    def _computed_start(self) -> datetime:
        acquired = self._acquired_at()
        offset_ms = number(self._frame, "FrameReferenceTime")
        if offset_ms is None or abs(offset_ms) > _LONGEST_TIME_S * 1000:
            raise missing(self._frame, "FrameReferenceTime")
        start = acquired - timedelta(milliseconds=offset_ms)
        # GE's frame reference time is the frame's start, the others' its time of average activity.
        maker = text(self._frame, "Manufacturer").upper()
        is_ge = (
            maker.startswith(("GE ", "GE_", "GEMS", "GEHC", "GENERAL ELECTRIC")) or maker == "GE"
        )
        return start if is_ge else start + self._time_of_average_activity()

    def _time_of_average_activity(self) -> timedelta:
        decay_per_s = math.log(2) / self._half_life_s()
        is_converted = "FrameAcquisitionDuration" in self._frame
        duration = "FrameAcquisitionDuration" if is_converted else "ActualFrameDuration"
        decay = decay_per_s * _seconds(self._frame, duration, per_second=1000)
        return timedelta(seconds=math.log(decay / -math.expm1(-decay)) / decay_per_s)

    def _acquired_at(self) -> datetime:
        if moment := acquired_at(self._frame):
            return moment
        raise missing(self._frame, "AcquisitionDate", "AcquisitionTime")

    def _date_time(self, keyword: str) -> datetime:
        value = text(self._frame, keyword)
        if moment := attributes.parse_date_time(value, local_utc_offset(self._frame)):
            return moment
        raise missing(self._frame, keyword)

    def _elapsed_s(self, reference: datetime) -> float:
        """From the injection to `reference`."""
        half_life_s = self._half_life_s()
        moment, clock = self._stated_injection()
        if clock is None or (not moment and half_life_s >= _HALF_LIFE_THAT_NEEDS_A_DATE_S):
            raise missing(self._injection, _START_DATE_TIME, _START_TIME)
        candidates = [reference - moment] if moment else []
        if half_life_s < _HALF_LIFE_THAT_NEEDS_A_DATE_S:
            candidates.append((reference - datetime.combine(reference.date(), clock)) % _DAY)
        for elapsed in candidates:
            if _EARLIEST_UPTAKE_S <= elapsed.total_seconds() < 2 * half_life_s:
                return elapsed.total_seconds()
        raise RefusedError(
            "The uptake time is impossible: "
            f"{stated(self._injection, _START_DATE_TIME if moment else _START_TIME)}, the scan is "
            f"at {reference:%Y-%m-%d %H:%M:%S}, and "
            f"{stated(self._injection, 'RadionuclideHalfLife')}.",
            CORRECT_IT,
        )

    def _stated_injection(self) -> tuple[datetime | None, time | None]:
        """The moment of the injection if its date is stated, and its time of day."""
        value, local_offset = text(self._injection, _START_DATE_TIME), local_utc_offset(self._frame)
        moment = attributes.parse_date_time(value, local_offset)
        clock = attributes.parse_time(text(self._injection, _START_TIME))
        if moment is None:
            return None, clock
        if clock and local_offset is None and attributes.parse_utc_offset(value) is not None:
            # The scanner's own offset is unknown, but the start time is on its clock.
            moment = datetime.combine(moment.date(), clock)
        return moment, moment.time()


def _seconds(dataset: Dataset, keyword: str, per_second: int) -> float:
    seconds = positive(dataset, keyword) / per_second
    if not 1e-3 <= seconds < _LONGEST_TIME_S:
        raise missing(dataset, keyword)
    return seconds
