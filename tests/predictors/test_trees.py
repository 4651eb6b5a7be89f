import json
from dataclasses import replace

import numpy as np
import pytest

from hepclass.predictors.trees import Tree, Trees, threshold_above
from tests.predictors.builders import WIDTH, features, random_tree


def walk(tree, event):
    node = 0
    while tree.left[node] >= 0:
        value = event[tree.feature[node]]
        left = tree.missing_left[node] if np.isnan(value) else value < tree.threshold[node]
        node = tree.left[node] if left else tree.right[node]
    return tree.value[node]


def assert_scores_like_a_walk(members, x):
    base = np.full(members[0].value.shape[1], 0.25)
    expected = [sum((walk(tree, event) for tree in members), base) for event in x]
    trees = Trees.of(members, width=x.shape[1], base=base)
    np.testing.assert_array_equal(trees.margins(x), expected)


@pytest.mark.parametrize("splits", [0, 1, 63, 127, 128, 255, 256, 700])
@pytest.mark.parametrize("outputs", [1, 3])
def test_random_trees_agree_with_a_plain_walk(splits, outputs):
    rng = np.random.default_rng(splits)
    members = [random_tree(rng, n, outputs=outputs) for n in (splits, 3, splits)]
    assert_scores_like_a_walk(members, features(rng, 700))


@pytest.mark.parametrize("seed", range(4))
def test_many_trees_of_mixed_sizes_keep_the_order_of_their_sum(seed):
    rng = np.random.default_rng(seed)
    sizes = [*rng.integers(0, 80, 17), 300, *rng.integers(0, 256, 9)]
    members = [random_tree(rng, n) for n in sizes]
    assert_scores_like_a_walk(members, features(rng, int(rng.integers(1, 1100))))


def test_a_forest_too_large_for_the_cache():
    rng = np.random.default_rng(5)
    tree, x = random_tree(rng, 2000), features(rng, 5000)
    tree = replace(tree, value=np.round(tree.value * 1024))  # Sums are then exact.
    margins = Trees.of([tree] * 200, width=WIDTH, base=[0]).margins(x)
    np.testing.assert_array_equal(margins, [200 * walk(tree, event) for event in x])


def test_a_chain_hundreds_of_splits_deep():
    cuts = np.linspace(-2, 2, 400, dtype=np.float32)
    node = np.arange(801)
    split = (node % 2 == 0) & (node < 800)
    chain = Tree(
        feature=np.where(split, 0, -1),
        threshold=np.resize(cuts.repeat(2), 801),
        missing_left=node == 600,
        left=np.where(split, node + 1, -1),
        right=np.where(split, node + 2, -1),
        value=node[:, None] * 1.0,
    )
    assert_scores_like_a_walk([chain], np.r_[cuts, -3, 3, np.nan].astype(np.float32)[:, None])


@pytest.mark.parametrize("count", [15, 16, 17, 255, 256, 257, 4095, 4096])
def test_any_number_of_thresholds_in_one_feature(count):
    rng = np.random.default_rng(count)
    cuts = np.sort(rng.normal(size=count).astype(np.float32))
    stumps = [
        Tree([0, -1, -1], [cut, 0, 0], [i % 2, 0, 0], [1, -1, -1], [2, -1, -1], np.eye(3)[:, 2:])
        for i, cut in enumerate(cuts)
    ]
    x = np.r_[cuts, np.nextafter(cuts, -np.inf), np.nan].astype(np.float32)[:, None]
    gone_right = Trees.of(stumps, width=1, base=[0]).margins(x)[:, 0]
    assert gone_right.tolist() == [*range(1, count + 1), *range(count), (count + 1) // 2]


@pytest.mark.parametrize("splits", [40, 400])
def test_infinite_thresholds_and_values(splits):
    rng = np.random.default_rng(1)
    edges = np.float32([-np.inf, np.inf, 0.0, -0.0, 1e-45, 3e38])
    members = [random_tree(rng, splits) for _ in range(4)]
    members = [replace(tree, threshold=rng.choice(edges, len(tree.left))) for tree in members]
    assert_scores_like_a_walk(members, rng.choice(np.float32([*edges, np.nan]), (400, WIDTH)))


def test_unreachable_nodes_are_dropped_and_links_come_back():
    rng = np.random.default_rng(2)
    tree = random_tree(rng, 30)
    tree.left[1] = tree.right[1] = -1
    again = Trees.of([tree], width=WIDTH, base=[0]).tree(0)
    assert len(again.left) < len(tree.left)
    assert all(walk(again, event) == walk(tree, event) for event in features(rng, 200))


@pytest.mark.parametrize("depth", [3, 10])
def test_matches_xgboost(depth):
    import xgboost

    rng = np.random.default_rng(3)
    x = features(rng, 4000)
    label = np.nansum(x, axis=1) + rng.normal(size=len(x)) > 0
    settings = {"max_depth": depth, "base_score": 0.5, "min_child_weight": 0, "nthread": 1}
    data = xgboost.DMatrix(x, label, nthread=1)
    booster = xgboost.train({"objective": "binary:logistic", **settings}, data, 10)
    dump = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
    keys = "split_indices split_conditions default_left left_children right_children"
    members = [Tree(*(t[key] for key in keys.split()), t["split_conditions"]) for t in dump]
    np.testing.assert_allclose(
        Trees.of(members, width=WIDTH, base=[0]).margins(x)[:, 0],
        booster.inplace_predict(x, predict_type="margin"),
        atol=1e-6,
    )


def test_matches_scikit_learn_on_its_thresholds():
    from sklearn.tree import DecisionTreeRegressor

    rng = np.random.default_rng(4)
    x = features(rng, 2000)
    fitted = DecisionTreeRegressor(random_state=0).fit(x, rng.normal(size=len(x)))
    t = fitted.tree_
    cuts = t.threshold[np.isfinite(t.threshold)].astype(np.float32)
    x = np.vstack([x, rng.choice([*cuts, *np.nextafter(cuts, np.float32(9))], (5000, WIDTH))])
    links = t.missing_go_to_left, t.children_left, t.children_right
    tree = Tree(t.feature, threshold_above(t.threshold), *links, t.value)
    margins = Trees.of([tree], width=WIDTH, base=[0]).margins(x)
    np.testing.assert_array_equal(margins[:, 0], fitted.predict(x))


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"feature": [WIDTH, -1, -1]}, "out of range"),
        ({"feature": [-2, -1, -1]}, "out of range"),
        ({"feature": [-1, 0, -1]}, "binary trees"),
        ({"feature": [0, 0, -1]}, "binary trees"),
        ({"starts": [0, 1, 3]}, "binary trees"),
        ({"starts": [0, 4]}, "out of range"),
        ({"starts": [0, 0, 3]}, "divide"),
        ({"threshold": [np.nan, 0, 0]}, "NaN"),
        ({"value": np.zeros((2, 1))}, "shape"),
        ({"value": np.full((3, 1), np.inf)}, "finite"),
    ],
)
def test_arrays_that_would_mislead_the_kernel_are_refused(change, fault):
    stump = Trees.of([random_tree(np.random.default_rng(0), 1)], width=WIDTH, base=[0])
    with pytest.raises(ValueError, match=fault):
        replace(stump, **change)


def test_a_cycle_is_refused():
    loop = Tree([0, -1], [0, 0], [0, 0], [1, -1], [0, -1], [0, 0])
    with pytest.raises(ValueError, match="tree"):
        Trees.of([loop], width=1, base=[0])
