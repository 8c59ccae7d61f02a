import pytest
import torch
import torch.nn.functional as F
from torch.utils.flop_counter import FlopCounterMode

from streamer import GraderError
from trainer import create_model
from trainer.evaluation.explain import fusion_maps, grad_cam
from trainer.models.sop import SOPHead, literal
from trainer.recipes.schema import Loss
from trainer.training import losses
from trainer.training.depthwise import keep_slow_layers_in_fp32


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.mark.parametrize("steps", [1, 5, 8])
@pytest.mark.parametrize("shape", [(40, 3, 3), (6, 5, 4), (16, 4, 4)])
def test_the_gram_form_is_the_papers_in_values_and_gradients(shape, steps):
    head, features = SOPHead(shape[0], steps).double(), torch.randn(3, *shape, dtype=torch.float64, requires_grad=True)
    ours, papers = head(features), head.classify(literal(features, steps))
    torch.testing.assert_close(ours, papers, rtol=0, atol=1e-12)
    gradients = [
        torch.autograd.grad(logits.square().sum(), [features, *head.parameters()]) for logits in (ours, papers)
    ]
    torch.testing.assert_close(*gradients, rtol=0, atol=1e-11)
    head.fuse()
    torch.testing.assert_close(head(features), papers, rtol=0, atol=1e-12)


@pytest.mark.parametrize("value", [0.0, 3.0])
def test_constant_features_give_the_bias_and_finite_gradients(value):
    head, features = SOPHead(32, 8), torch.full((2, 32, 4, 4), value, requires_grad=True)
    (logits := head(features)).sum().backward()
    torch.testing.assert_close(logits, head.fc.bias.expand(2, 4))
    assert features.grad.isfinite().all()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_large_activations_survive_autocast(dtype):
    head, features = SOPHead(128, 8), (50 * torch.randn(2, 128, 7, 7)).to(dtype).requires_grad_()
    with torch.autocast("cpu", dtype):
        logits = head(features)
    logits.sum().backward()
    assert (logits - head(features.float())).norm() < 0.02 * logits.norm() and features.grad.isfinite().all()


def test_full_phf3_has_the_papers_size_and_stays_under_40_gflop():
    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        model = create_model("phf3").eval()
        assert model(torch.empty(1, 3, 224, 224)).shape == (1, 4)
    assert 28e9 < counter.get_total_flops() < 40e9
    assert (model.head.fc.in_features, model.head.steps, len(model.fusions)) == (3_278_080, 8, 3)
    assert [len(stage.blocks) for stage in model.branches["pvt"][1:]] == [8, 27, 3]


@pytest.mark.parametrize(
    ("name", "options", "outputs"),
    [
        ("phf3_small", {}, {"main", "pvt", "cnn"}),
        ("phf3_small", {"branches": "pvt"}, {"main"}),
        ("phf3_small", {"branches": "cnn", "sop_steps": 2}, {"main"}),
        ("phf3_small", {"sop_steps": 0}, {"main", "pvt", "cnn"}),
        ("efficientnet_sop", {}, {"main", "local"}),
        ("resnet18_sop", {}, {"main", "local"}),
        ("resnet18", {}, {"main"}),
        ("mobilenetv3_small_050", {}, {"main"}),
        ("test_vit", {"img_size": 64}, {"main"}),
    ],
)
def test_every_model_trains_all_its_weights_and_explains_itself(name, options, outputs):
    model, images = create_model(name, **options), torch.randn(2, 3, 64, 64)
    trained = model.train()(images)
    assert set(trained) == outputs
    losses.total_loss(
        trained,
        {"grade": torch.tensor([0, 1.5]), "local": torch.zeros(2, 4, 4)},
        F.cross_entropy,
        dict.fromkeys(outputs, 1),
    ).backward()
    assert all(parameter.grad is not None for parameter in model.parameters())
    logits = model.eval()(images)
    assert logits.shape == (2, 4)
    torch.testing.assert_close(model.head.heat(model.features(images)).sum((2, 3)), logits, atol=1e-4, rtol=1e-4)
    maps = grad_cam(model, images, 3)
    assert (
        len(maps) >= 3 and all(values.ndim == 3 for values in maps.values()) and any(v.max() > 0 for v in maps.values())
    )


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("phf3_small", {}),
        ("phf3_small", {"sop_steps": 0}),
        ("efficientnet_sop", {}),
        ("mobilenetv3_small_050", {}),  # a hidden layer in its head
        ("dla46_c", {}),  # a convolution for a classifier
        ("test_vit", {"img_size": 64}),
    ],
)
def test_every_head_takes_a_linear_function_of_its_summary(name, options):
    model = create_model(name, **options).eval().requires_grad_(False)
    features = torch.randn_like(model.features(torch.randn(3, 3, 64, 64)))
    before, summary = model.head(features), model.head.summary(features)
    weight, bias = torch.randn(4, summary.shape[1]) / summary.norm(dim=1).mean(), torch.randn(4)
    model.head.add(weight, bias)
    torch.testing.assert_close(model.head(features), before + summary @ weight.T + bias, atol=1e-3, rtol=1e-3)


def test_phf3_shows_each_stage_and_both_sides_of_each_fusion():
    model, images = create_model("phf3_small"), torch.randn(1, 3, 128, 128)
    maps, fused = grad_cam(model, images, 2), fusion_maps(model, images)
    assert len(maps) == 8 and all(values.max() > 1e-7 for values in maps.values())
    assert len(fused) == 12 and (fused["cnn 2 before fusion"] != fused["cnn 2 after fusion"]).any()


def test_coatnets_early_stages_are_frozen_and_its_head_is_not():
    model, images = create_model("coatnet_0").train(), torch.randn(2, 3, 224, 224)
    before = {key: value.clone() for key, value in model.state_dict().items()}
    model(images)["main"].square().sum().backward()
    torch.optim.SGD(model.parameters(), 0.1).step()
    changed = {
        ".".join(key.split(".")[1:3]) for key, value in model.state_dict().items() if not value.equal(before[key])
    }
    assert changed == {"stages.1", "stages.2", "stages.3", "norm.weight", "norm.bias", "head.fc"}
    assert model.mean == (0.5, 0.5, 0.5)
    assert [values.shape[1] for values in grad_cam(model, images[:1], 1).values()] == [56, 28, 14, 7]


@pytest.mark.parametrize("fixed", [False, True])
def test_fixed_norms_keep_the_trunks_statistics_while_its_weights_learn(fixed):
    model = create_model("efficientnet_sop", frozen_stages=2, fixed_norms=fixed).train()
    before = {key: value.clone() for key, value in model.state_dict().items()}
    model(torch.randn(2, 3, 64, 64))["main"].square().sum().backward()
    moved = {key.split(".")[0] for key, value in model.state_dict().items() if not value.equal(before[key])}
    assert moved == ({"head"} if fixed else {"head", "trunk"})
    learning = [all(weight.grad is not None for weight in stage.parameters()) for stage in model.trunk]
    assert learning == [False, False, True, True]


def test_slow_depthwise_layers_leave_autocast_and_the_model_stays_the_same():
    model, images = create_model("efficientnet_sop", frozen_stages=2).eval(), torch.randn(2, 3, 64, 64)
    names, before = list(model.state_dict()), model(images)
    keep_slow_layers_in_fp32(model)
    assert list(model.state_dict()) == names and model(images).equal(before)
    wide = model.trunk[3][0][0].conv_dw
    features = torch.randn(1, wide.in_channels, 6, 6)
    with torch.autocast("cpu", torch.bfloat16):
        under_autocast = wide(features)
    assert under_autocast.equal(wide(features))


def test_an_unknown_model_and_missing_weights_are_errors():
    with pytest.raises(GraderError, match="unknown model 'resnet19'"):
        create_model("resnet19")
    with pytest.raises(GraderError, match="could not get coatnet_pico_rw_224"):
        create_model("coatnet_pico_rw_224", pretrained=True)  # timm has no weights for it


def test_cdw_ce_by_hand_and_with_a_soft_label():
    p = torch.tensor([[0.1, 0.2, 0.3, 0.4]])
    loss = [losses.cdw_ce(p.log(), losses.soft_targets(torch.tensor([grade])), alpha=2) for grade in (1.0, 2.0, 1.5)]
    assert loss[0] == pytest.approx(-torch.tensor([0.9, 0.7, 0.6**4]).log().sum())
    assert loss[2] == pytest.approx((loss[0] + loss[1]) / 2)


def test_focal_and_lmf_extend_cross_entropy():
    logits, targets, counts = torch.randn(8, 4), torch.eye(4).repeat(2, 1), torch.tensor([256.0, 16, 16, 1])
    plain = F.cross_entropy(logits, targets)
    weighted = F.cross_entropy(logits, targets, counts.sum() / 4 / counts)
    assert losses.focal(logits, targets, torch.ones(4), 0) == pytest.approx(plain)
    assert (
        losses.focal(logits, targets, counts, 1.5) < losses.focal(logits, targets, counts, 0) == pytest.approx(weighted)
    )
    ldam = F.cross_entropy(logits - targets * torch.tensor([0.125, 0.25, 0.25, 0.5]), targets)
    assert losses.criterion(Loss(name="lmf", gamma=0), counts)(logits, targets) == pytest.approx(1.5 * ldam + weighted)


@pytest.mark.parametrize("name", ["ce", "cdw_ce", "focal", "lmf"])
def test_a_certain_mistake_gives_a_finite_loss_and_gradient(name):
    logits = torch.tensor([[500.0, 0, 0, 0]] * 2, requires_grad=True)
    loss = losses.criterion(Loss(name=name, gamma=0.5), torch.ones(4))(logits, torch.eye(4)[[3, 0]])
    loss.backward()
    assert 1 < loss < float("inf") and logits.grad.isfinite().all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "pretrained"), [("efficientnet_sop", True), *(("resnet18_sop", start) for start in (True, 1, "timm"))]
)
def test_the_small_models_imagenet_weights_download_and_load(name, pretrained):
    first, second = (create_model(name, pretrained=pretrained).trunk.state_dict() for _ in range(2))
    assert all(first[key].equal(second[key]) for key in first)  # a random start would differ
