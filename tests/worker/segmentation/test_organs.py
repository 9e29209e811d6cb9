import numpy as np

from petpacs.worker.segmentation.organs import name_organs


def test_the_starter_names_what_the_model_only_calls_normal_unless_it_sees_tumour():
    # By voxel: background, lesion, then the organs.
    model = np.array([[0.1, 0, 0.9], [1, 0, 0], [1, 0, 0], [1, 0, 0]])
    starter = np.array([[0, 0, 1, 0], [0, 0, 0.7, 0.3], [0, 0.3, 0.3, 0.4], [0, 0.8, 0.2, 0]])
    namers = [
        (lambda voxels: model[voxels[:, 0]], {0: "normal uptake", 2: "brain"}),
        (lambda voxels: starter[voxels[:, 0]], {2: "heart", 3: "bladder"}),
    ]

    organs, names = name_organs(np.arange(4)[:, None] * [1, 0, 0], namers)

    assert [names[organ] for organ in organs] == ["brain", "heart", "bladder", "normal uptake"]
