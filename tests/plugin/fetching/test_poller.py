from datetime import date, timedelta

import pytest
from sqlalchemy import delete

from petpacs.plugin.archives.archive import OutOfReachError, TurnedDownError
from petpacs.plugin.store.tables import ImageRow
from tests.support.peers import as_file, small_study

TODAY = "20260310"


def study(number, day=TODAY, **attributes):
    """Two PET and two CT images: fetching does not look at their geometry."""
    return [series[:2] for series in small_study(number, StudyDate=day, **attributes)]


def failing(error, when=lambda _: True):
    def check(argument):
        if when(argument):
            raise error

    return check


@pytest.mark.parametrize(
    ("ignored", "omitted"),
    [
        ((), ()),
        (("StudyDate", "ModalitiesInStudy"), ()),
        (
            (),
            (
                "ModalitiesInStudy",
                "NumberOfStudyRelatedInstances",
                "NumberOfSeriesRelatedInstances",
            ),
        ),
    ],
)
def test_only_the_pet_and_ct_of_new_pet_studies_are_fetched_and_only_once(site, ignored, omitted):
    site.archive.ignored_keys, site.archive.omitted_keys = ignored, omitted
    pet, ct = study(1)
    report = study(4, Modality="SR", StudyInstanceUID=pet[0].StudyInstanceUID)[0]
    site.archive.images = [*pet, *ct, *report, *study(2)[1], *study(3, "20260309")[0]]

    site.poll(2)
    site.restart()
    site.poll()

    assert site.has_exactly(pet + ct)
    assert site.archive.retrieved == [ct[0].SeriesInstanceUID, pet[0].SeriesInstanceUID]


def test_a_study_is_not_fetched_while_it_grows(site):
    pet, ct = study(1)
    site.archive.images = [*ct, pet[0]]
    site.poller.step()
    site.archive.images.append(pet[1])

    site.fetch()
    assert site.has_exactly([])
    site.fetch()
    assert site.has_exactly(pet + ct)


def test_late_series_and_images_are_fetched(site):
    pet, ct = study(1)
    for images in (pet[:1], pet, pet + ct):
        site.archive.images = images
        site.poll()
        assert site.has_exactly(images)


def test_a_late_ct_under_another_study_uid_is_fetched_but_no_other_patients(site):
    site.archive.ignored_keys = {"PatientID"}
    site.archive.images = pet = study(1)[0]
    site.poll(2)
    ct = study(2, PatientID=pet[0].PatientID)[1]
    site.archive.images = [*pet, *ct, *study(3)[1]]

    site.poll()

    assert site.has_exactly(pet + ct)


def test_the_stored_position_covers_an_outage_of_weeks(site):
    site.poll()
    site.archive.before_find = failing(OutOfReachError("it does not answer"))
    site.today += timedelta(days=20)
    site.poll()
    site.archive.images = study(1, "20260311")[0] + study(2, "20260320")[0]
    site.archive.before_find = lambda keys: None

    site.restart()
    site.poll()

    assert site.has_exactly(site.archive.images)


def test_the_sweep_finds_an_old_study_that_was_filed_late_and_a_replaced_series(site):
    site.archive.images = [image for series in study(1) for image in series]
    site.restart(since=date(2026, 3, 1))
    site.poll(12)
    old_pet = site.archive.images[:2]
    new_pet = study(2, StudyInstanceUID=old_pet[0].StudyInstanceUID)[0]
    site.archive.images[:2] = new_pet
    site.archive.images += study(3, "20260301")[0]

    site.poll(11)

    assert site.has_exactly(old_pet + site.archive.images)


def test_a_poll_costs_the_same_however_long_the_history(site):
    site.restart(since=date(2016, 1, 1))
    site.archive.images = [image for series in study(1) for image in series]
    site.poll(3)
    site.archive.searches.clear()

    site.poll()

    # Tomorrow, today, two recent days and the sweep's one. Today's study is known.
    assert len(site.archive.searches) == 5


def test_what_was_pushed_or_has_expired_is_not_fetched_until_the_study_grows(site):
    site.archive.images, ct = pet, _ = study(1)
    for image in pet:
        site.inbox.accept(as_file(image), "SCANNER", "PETPACS")
    site.poll()
    with site.database.write() as session:
        session.execute(delete(ImageRow))

    site.poll()
    assert site.archive.retrieved == []

    site.archive.images = pet + ct
    site.poll()
    assert site.has_exactly(pet + ct)


def test_a_study_that_the_archive_will_not_list_or_give_blocks_no_other(site):
    unlisted, withheld, good = (study(number)[0] for number in (1, 2, 3))
    site.archive.images = unlisted + withheld + good
    error = TurnedDownError("it answered with HTTP status 500")
    site.archive.before_find = failing(
        error, lambda keys: unlisted[0].StudyInstanceUID in keys.values()
    )
    site.archive.before_retrieve = failing(error, withheld[0].SeriesInstanceUID.__eq__)

    site.poll(3)

    assert site.has_exactly(good)
    assert sorted(fetch.state for fetch in site.fetches.latest()) == ["done", "running"]
