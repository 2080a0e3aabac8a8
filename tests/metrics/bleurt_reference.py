"""A small random BLEURT checkpoint, and what `bleurt-pytorch` makes of it.

That package needs transformers 4, so its scores are recorded in `fixtures/bleurt`. To record them
again, run this file with bleurt-pytorch, "transformers<4.50", torch and sentencepiece installed.
"""

import json
from pathlib import Path

FOLDER = Path(__file__).parents[2] / "fixtures" / "bleurt"
PAIRS = [
    ("rain in the north", "the north has rain"),
    ("Schön wird es morgen!", "morgen  wird es schön ."),
    ("오늘 밤 눈", "오늘 밤에 눈이 옵니다"),
    ("", "nothing was said"),
    ("unknown ☃ sign", "rain"),
    ("rain in the north " * 9, "snow tonight"),
    ("snow " * 30, "the north has rain " * 12),
]


def record():
    import sentencepiece
    import torch
    from bleurt_pytorch import BleurtConfig, BleurtForSequenceClassification
    from bleurt_pytorch.bleurt.tokenization_bleurt_sp import BleurtSPTokenizer

    FOLDER.mkdir(parents=True, exist_ok=True)
    with (FOLDER / "spm.model").open("wb") as model_file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=(text.replace("☃", "") for pair in PAIRS for text in pair),
            model_writer=model_file,
            vocab_size=48,
            normalization_rule_name="identity",
            pad_id=0,
            pad_piece="[PAD]",
            unk_id=1,
            unk_piece="[UNK]",
            bos_id=-1,
            eos_id=-1,
            control_symbols=["[CLS]", "[SEP]", "[MASK]"],
        )
    torch.manual_seed(0)
    config = BleurtConfig(
        vocab_size=48,
        embedding_size=8,
        hidden_size=16,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=24,
        max_position_embeddings=64,
    )
    config.num_labels = 1
    model = BleurtForSequenceClassification(config).eval()
    for weight in model.parameters():
        weight.data += 0.4 * torch.randn_like(weight)  # fresh weights score every pair alike
    model.save_pretrained(FOLDER)

    hypotheses, references = map(list, zip(*PAIRS, strict=True))
    tokenise = BleurtSPTokenizer(str(FOLDER / "spm.model"))
    inputs = tokenise(
        references, hypotheses, padding=True, truncation=True, max_length=64, return_tensors="pt"
    )
    scores = model(**inputs).logits.flatten().tolist()
    (FOLDER / "expected.json").write_text(json.dumps(scores) + "\n")


if __name__ == "__main__":
    record()
