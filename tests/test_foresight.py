import json
import shutil

import pytest
import torch
from conftest import ROOT, SMALL_MODEL, launch
from datasets import Dataset
from safetensors.torch import load_file
from toy import LEXICON, make_gold, pharaoh
from transformers import TrainerCallback

from hf_foresight import (
    Aligner,
    ForesightConfig,
    ForesightModel,
    ForesightTokenizer,
    ForesightTrainer,
    InputError,
    Recipe,
    score,
    train_foresight,
)
from hf_foresight.foresight.batches import Collator
from hf_foresight.foresight.config import BEGIN, END
from hf_foresight.hmm.model import HmmModel

ROWS = make_gold(64, seed=1)
PAIRS = [(row["source"], row["target"]) for row in ROWS]
SIZES = {"embedding_size": 9, "hidden_size": 5, "decoder_size": 7, "attention_size": 6}
STEADY = {"dropout": 0.0, "word_dropout": 0.0}


def new_model(talk=False, **settings):
    torch.manual_seed(0)
    config = (ForesightConfig.talk if talk else ForesightConfig)(**{**SIZES, **STEADY, **settings})
    return ForesightModel(config, ForesightTokenizer.train(PAIRS, min_count=1, subwords=0 if talk else 300))


def trained(model, folder, arguments=(), resume=False, **options):
    settings = {
        "max_steps": 3,
        "warmup_steps": 0,
        "per_device_train_batch_size": 8,
        "save_strategy": "no",
        **dict(arguments),
    }
    trainer = ForesightTrainer(
        model, ForesightTrainer.arguments(folder, **settings), **{"train_dataset": Dataset.from_list(ROWS), **options}
    )
    trainer.train(resume_from_checkpoint=resume)
    return trainer


@torch.no_grad()
def test_the_talks_model_follows_its_equations():
    model, row = new_model(talk=True, guide_weight=0.7), ROWS[0]
    inputs = Collator(model.tokenizer)([row])
    sides, total = [inputs[name][0, :, 0] for name in ("source_ids", "target_ids")], 0
    for side, direction in enumerate(model.directions):
        source, target = (model.embeddings[side].weight[ids] for ids in (sides[side], sides[1 - side]))
        words = (row["source"], row["target"])[1 - side]
        labels = [*map(model.tokenizer.vocabularies[1 - side].index, words), END]
        guide = {link[1 - side]: link[side] for link in row["sure"]}
        states = torch.cat(
            [direction.encoder.rightward(source)[0], direction.encoder.leftward(source.flip(0))[0].flip(0)], 1
        )
        state, attention = direction.initial(states[0]).tanh(), direction.attention
        for step, label in enumerate(labels):
            hidden = attention.query(state) + attention.key(states[1:]) + attention.foresight(target[step + 1])
            weights = attention.energy(hidden.tanh())[:, 0].softmax(0)
            context = weights @ states[1:]
            total -= direction.output(target[step], state, context).log_softmax(0)[label]
            total -= 0.7 * weights[guide[step]].log() if step in guide else 0
            state = direction.decoder(torch.cat([target[step + 1], context]), state)
    assert model(**inputs).loss.item() == pytest.approx(total.item() / (2 * len(row["source"]) + 2), rel=1e-5)


@pytest.mark.parametrize("settings", [{}, {"talk": True}, {"foresight": "none", "translation_weight": 1}])
def test_padding_changes_no_loss(settings):
    model = new_model(**settings)
    collate = Collator(model.tokenizer)
    rows = [
        {**row, "sure": row["sure"][1:], "target": row["target"] + ["extra"] * at} for at, row in enumerate(ROWS[:4])
    ]
    together = model(**collate(rows), num_items_in_batch=1).loss
    assert together.item() == pytest.approx(
        sum(model(**collate([row]), num_items_in_batch=1).loss.item() for row in rows), rel=1e-5
    )


def test_guides_may_be_links_or_matrices():
    collate, pair = Collator(new_model().tokenizer), {"source": ["a", "b"], "target": ["x", "y", "z"]}
    sparse = collate([{**pair, "links": [[0, 2], [1, 0]], "weights": [0.5, 1]}])["guide"]
    assert (
        sparse.tolist()
        == collate([{**pair, "matrix": sparse[0].tolist()}])["guide"].tolist()
        == [[[0, 0, 0.5], [1, 0, 0]]]
    )
    with pytest.raises(InputError, match="outside"):
        collate([{**pair, "links": [[2, 0]]}])


def test_aligning_computes_no_output_layer():
    model = new_model(talk=True)
    for direction in model.directions:
        direction.output.register_forward_hook(lambda *_: pytest.fail("the output layer ran"))
    assert model(**model.tokenizer(PAIRS[:2])).forward_attention.shape[0] == 2


@pytest.mark.parametrize(("encoder", "decoder"), [(False, False), (True, False), (False, True)])
def test_exactly_the_unfrozen_weights_move(tmp_path, encoder, decoder):
    model = new_model()
    before = {name: weight.clone() for name, weight in model.named_parameters()}
    trained(
        model, tmp_path, {"weight_decay": 0}, translation_weight=0.5, freeze_encoder=encoder, freeze_decoder=decoder
    )
    frozen = (
        ["embeddings"] * (encoder or decoder)
        + [".encoder", ".value"] * encoder
        + [".decoder", ".output", ".initial"] * decoder
    )
    for name, weight in model.named_parameters():
        if name != "matching.second.bias":  # the same for every cell, so the softmax cannot see it
            assert torch.equal(weight.cpu(), before[name]) == any(part in name for part in frozen), name


def test_accumulation_equals_one_large_batch(tmp_path):
    def weights(size, steps):
        arguments = {"per_device_train_batch_size": size, "gradient_accumulation_steps": steps, "optim": "sgd"}
        model = trained(
            new_model(), tmp_path, {**arguments, "learning_rate": 0.5, "max_grad_norm": 0}, translation_weight=1
        ).model
        return model.state_dict()

    torch.testing.assert_close(weights(4, 4), weights(16, 1), atol=1e-5, rtol=0)


@pytest.mark.parametrize("talk", [False, True])
def test_the_host_never_reads_a_value(talk):
    model = new_model(talk).to("meta")  # has shapes but no values, so anything that would wait for a GPU fails
    inputs = {name: tensor.to("meta") for name, tensor in Collator(model.tokenizer)(ROWS[:2]).items()}
    assert model(**inputs).loss.shape == ()


def test_compiled_steps_and_mixed_precision_train_alike(tmp_path):
    arguments = {"optim": "sgd", "learning_rate": 0.1, "max_steps": 2}
    plain = trained(new_model(), tmp_path, arguments).model.state_dict()
    compiled = trained(new_model(), tmp_path, arguments, compile_steps="eager").model.state_dict()
    torch.testing.assert_close(compiled, plain, atol=1e-6, rtol=0)
    mixed = trained(new_model(), tmp_path, {**arguments, "bf16": True}, eval_dataset=ROWS)
    torch.testing.assert_close(mixed.model.state_dict(), plain, atol=0.01, rtol=0)
    assert 0 < mixed.evaluate()["eval_aer"] <= 1


def test_a_compiled_step_serves_every_length():
    torch.compiler.reset()
    model, graphs = new_model(), []
    model.source_to_target.compile_step(lambda graph, _: graphs.append(graph) or graph)
    for added in (1, 6, 20):
        rows = [{**row, "source": row["source"] + ["x"] * added} for row in ROWS[:4]]
        model(**Collator(model.tokenizer)(rows))
    assert len(graphs) == 2  # the first step's location has no gradient


class Kill(TrainerCallback):
    def on_step_begin(self, args, state, control, **unused):
        if state.global_step == 13:
            raise KeyboardInterrupt


def test_a_killed_run_resumes_to_the_same_weights(tmp_path):
    arguments = {"max_steps": 20, "save_strategy": "steps", "save_steps": 5}
    whole = trained(new_model(dropout=0.2), tmp_path / "whole", arguments).model
    with pytest.raises(KeyboardInterrupt):
        trained(new_model(dropout=0.2), tmp_path / "cut", arguments, callbacks=[Kill])
    (tmp_path / "cut/checkpoint-12").mkdir()  # as if killed while saving
    shutil.copytree(tmp_path / "cut/checkpoint-10", tmp_path / "cut/checkpoint-11")
    (tmp_path / "cut/checkpoint-11/optimizer.safetensors").write_bytes(b"cut short")
    assert {path.suffix for path in (tmp_path / "cut/checkpoint-10").iterdir()} == {".json", ".safetensors", ".md"}
    assert Aligner.from_pretrained(tmp_path / "cut/checkpoint-10").align("a b", "c").matrix.shape == (2, 1)
    resumed = trained(new_model(dropout=0.2), tmp_path / "cut", arguments, resume=True)
    torch.testing.assert_close(resumed.model.state_dict(), whole.state_dict(), atol=0, rtol=0)


def test_the_best_checkpoint_by_aer_is_kept(tmp_path):
    class Spoil(TrainerCallback):
        def on_step_end(self, args, state, control, model, **unused):
            if state.global_step == 40:
                model.embeddings[0].weight.data.normal_()

    arguments = {
        "max_steps": 40,
        "eval_strategy": "steps",
        "save_strategy": "steps",
        "eval_steps": 20,
        "save_steps": 20,
    }
    trainer = trained(
        new_model(),
        tmp_path,
        {**arguments, "learning_rate": 0.05, "load_best_model_at_end": True},
        eval_dataset=ROWS,
        callbacks=[Spoil],
    )
    first, last = [entry["eval_aer"] for entry in trainer.state.log_history if "eval_aer" in entry]
    assert trainer.evaluate()["eval_aer"] == first < last


def test_a_time_limit_resolves_to_a_step_count(tmp_path):
    timed = trained(new_model(), tmp_path, {"max_steps": 10**6}, max_minutes=0.02)
    steps, planned = timed.state.global_step, timed.state.max_steps

    class Stop(TrainerCallback):
        def on_step_end(self, args, state, control, **unused):
            control.should_training_stop |= state.global_step == steps

    assert planned < 10**4
    counted = trained(new_model(), tmp_path, {"max_steps": planned}, callbacks=[Stop])
    torch.testing.assert_close(timed.model.state_dict(), counted.model.state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize("settings", [{"talk": True}, {}])
@pytest.mark.parametrize("beams", [1, 3])
def test_generate_scores_as_training_does(settings, beams):
    model = new_model(**settings, foresight="none", translation_weight=1).eval()
    ids = model.tokenizer.encode([pair[0] for pair in PAIRS[:3]], 0)
    options = {"length_penalty": 0.0} if beams > 1 else {}
    result = model.generate(
        ids,
        num_beams=beams,
        max_new_tokens=4,
        suppress_tokens=[0, 1, 2, 3],
        output_logits=True,
        return_dict_in_generate=True,
        **options,
    )
    logits = []
    model.source_to_target.output.register_forward_hook(lambda module, inputs, output: logits.append(output))
    assert (result.sequences[:, 0] == BEGIN).all()
    targets = [[model.tokenizer.vocabularies[1][word] for word in row[1:]] for row in result.sequences]
    model(**model.tokenizer([(pair[0], target) for pair, target in zip(PAIRS, targets)], labels=True))
    for step in range(4):
        rows = result.beam_indices[:, step] if beams > 1 else slice(None)
        torch.testing.assert_close(result.logits[step][rows], logits[0][:, step], atol=1e-5, rtol=0)


def test_a_baseline_learns_to_translate_and_foresight_refuses(tmp_path):
    rows = make_gold(1000)
    model = new_model(**SMALL_MODEL | {"context_size": 0}, foresight="none", translation_weight=1)
    trained(
        model,
        tmp_path,
        {"max_steps": 200, "learning_rate": 0.02, "per_device_train_batch_size": 32},
        train_dataset=rows,
    )
    translations = model.translate([row["source"] for row in ROWS[:20]], num_beams=2)
    assert sum(len(set(words) & set(row["target"])) for words, row in zip(translations, ROWS)) > 80
    with_foresight = model.changed(foresight="word")
    inputs = model.tokenizer(PAIRS[:2])
    assert with_foresight(**inputs).forward_attention.shape == model.cpu()(**inputs).forward_attention.shape
    with pytest.raises(InputError, match="cannot translate: its attention reads the target word"):
        with_foresight.translate(["a"])


def test_the_command_learns_from_links(toy, tmp_path, cli):
    rows = make_gold(1200, seed=1)
    (tmp_path / "links").write_text("".join(pharaoh(row["sure"]) + "\n" for row in rows))
    arguments = ("train", "foresight", toy / "train.txt", "-o", tmp_path / "model", "--links", tmp_path / "links")
    assert cli(*arguments, "--max-steps", 40, "--links-out", tmp_path / "out") == ""
    assert (tmp_path / "out").read_text() == cli("align", toy / "train.txt", "--model", tmp_path / "model")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["links", "model", "out"]
    (tmp_path / "links").write_text("0-0\n0-40\n" * 600)
    assert "links:2: link 0-40 is outside" in cli(*arguments, fails=True)


@pytest.mark.parametrize("streaming", [False, True])
def test_any_model_teaches_and_an_encoder_gives_embeddings(toy, bert, encoder, tmp_path, streaming, caplog):
    caplog.set_level("INFO", "hf_foresight")
    copy = shutil.copytree(bert, tmp_path / "bert")
    recipe = Recipe(
        str(toy / "train.txt"), str(tmp_path / "model"), teacher=str(encoder), embeddings=str(copy),
        streaming=streaming, max_steps=30, model=SMALL_MODEL, trainer={"warmup_steps": 2}, half_precision=True,
    )  # fmt: skip
    train_foresight(recipe)
    if not streaming:
        train_foresight(recipe)
        assert "reusing the teacher's matrices" in caplog.text
    shutil.rmtree(copy)
    student = Aligner.from_pretrained(tmp_path / "model")
    assert score([item.links for item in student.align_pairs(ROWS)], ROWS)["aer"] < 0.05
    assert student.align([next(iter(LEXICON)) + "ж"], ["x"]).matrix.shape == (1, 1)


@pytest.mark.parametrize("device", ["cpu", "cuda:0"])
def test_a_worker_reads_a_stream_unless_the_teacher_is_on_a_gpu(toy, hmm, tmp_path, monkeypatch, device):
    predict = HmmModel.predict

    def checked(model, pairs):
        assert device == "cpu" or torch.utils.data.get_worker_info() is None
        return predict(model, pairs)

    monkeypatch.setattr(HmmModel, "device", device)
    monkeypatch.setattr(HmmModel, "predict", checked)
    recipe = Recipe(
        str(toy / "train.txt"), str(tmp_path), teacher=str(hmm), streaming=True, max_steps=2, model=SMALL_MODEL,
        trainer={"dataloader_num_workers": 1, "dataloader_prefetch_factor": 2},
    )  # fmt: skip
    assert train_foresight(recipe).model.network.config.training["steps"] == 2


def test_gold_sentences_are_kept_out_and_the_teacher_is_named(toy, tmp_path, caplog):
    caplog.set_level("INFO", "hf_foresight")
    recipe = Recipe(
        str(toy / "gold.tsv"),
        str(tmp_path),
        exclude=[str(toy / "gold.tsv")],
        max_steps=1,
        max_minutes=1,
        model=SMALL_MODEL,
    )
    train_foresight(recipe)
    short = sum(len(row["source"]) <= 5 for row in make_gold(60, seed=2))
    assert json.loads((tmp_path / "config.json").read_text())["training"]["pairs"] == short
    assert "teacher: an HMM" in caplog.text


def test_two_ranks_learn_what_one_does(toy, hmm, tmp_path):
    settings = {"train": str(toy / "train.txt"), "teacher": str(hmm), "max_steps": 4, "model": SMALL_MODEL | STEADY}
    trainer = {"optim": "sgd", "learning_rate": 0.5, "warmup_steps": 0, "max_grad_norm": 0}
    (tmp_path / "recipe.yaml").write_text(json.dumps({**settings, "trainer": trainer}))
    halved = ["--trainer.per_device_train_batch_size", 32]
    launch(
        ROOT / "training/train_foresight.py", tmp_path / "recipe.yaml", f"output={tmp_path}/two", *halved, port=29612
    )
    train_foresight(Recipe.from_yaml(tmp_path / "recipe.yaml", [f"output={tmp_path}/one"]))
    torch.testing.assert_close(
        *(load_file(tmp_path / name / "model.safetensors") for name in ("one", "two")), atol=1e-5, rtol=0
    )


def test_only_the_writing_rank_saves(tmp_path, monkeypatch):
    model = ForesightModel.from_pretrained(ROOT / "model_cards/foresight-de-en")
    trainer = ForesightTrainer(model, ForesightTrainer.arguments(tmp_path))
    monkeypatch.setattr(type(trainer.args), "should_save", False)
    trainer.save_model(str(tmp_path / "model"))
    assert not (tmp_path / "model").exists()


def test_recipes_load_and_a_misspelt_key_is_an_error():
    for path in (ROOT / "training").rglob("*.yaml"):
        recipe = Recipe.from_yaml(path, ["trainer.learning_rate=3e-3", "--source-lang", "no"])
        assert (recipe.trainer["learning_rate"], recipe.source_lang) == (0.003, "no")
    for override in ("max_step=3", "model.hiden_size=3", "trainer.learning_rat=1"):
        with pytest.raises(InputError, match="did you mean"):
            train_foresight(Recipe.from_yaml(path, [override]))


@pytest.mark.slow
def test_the_full_size_recipe_takes_a_few_steps(toy, tmp_path):
    overrides = [f"train={toy}/train.txt", f"output={tmp_path}", "max_steps=2"]
    config = train_foresight(Recipe.from_yaml(ROOT / "training/talk/full-size.yaml", overrides)).model.network.config
    assert (config.hidden_size, config.attention_size, config.training["steps"]) == (1000, 1000, 2)
