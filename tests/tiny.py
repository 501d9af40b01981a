"""Tiny random causal language models, built on the spot so that tests download nothing."""

from pathlib import Path

CHATML = (
    "{% for message in messages %}<|im_start|>{{ message['role'] }}\n{{ message['content'] }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)

# Like SmolLM3's, it thinks unless told not to, obeys a switch in a message, prints the date and offers tools.
THINKING = (
    "{% set think = enable_thinking is not defined or enable_thinking %}"
    "{% if '/no_think' in messages[0].content %}{% set think = false %}"
    "{% elif '/think' in messages[0].content %}{% set think = true %}{% endif %}"
    "<|im_start|>system\nToday: {{ strftime_now('%d %B %Y') }}. Thinking: {{ think }}."
    '{% if tools %}{{ tools | tojson }}<tool_call>\n{"name": NAME, "arguments": JSON}\n</tool_call>{% endif %}'
    "<|im_end|>\n" + CHATML + "{% if add_generation_prompt and not think %}<think>\n\n</think>\n\n{% endif %}"
)

CORPUS = [
    "system user assistant",
    "Write an abstract for this paper. We show that bees dance to tell the hive where the flowers are.",
    "The results of the study suggest a short plan, with one step for each draft and a title in lower case.",
]

# What sets each architecture apart. "mistral" and "gemma2" slide a window, and "lfm2" mixes tokens by convolution.
ARCHITECTURES = {
    "llama": {},
    "qwen2": {},
    "qwen3": {"head_dim": 8},
    "smollm3": {"num_hidden_layers": 4},
    "gpt2": {},
    "granite": {"logits_scaling": 4.0},
    "mistral": {"sliding_window": 16},
    "gemma2": {"head_dim": 8, "sliding_window": 16},
    "lfm2": {"layer_types": ["conv", "full_attention"]},
}


def make_tiny_tokenizer(template=CHATML):
    """A byte-level BPE tokenizer, so that any text survives a round trip, with a ChatML template."""
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
    from transformers import PreTrainedTokenizerFast

    bpe = Tokenizer(models.BPE())
    bpe.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    bpe.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=384,
        special_tokens=["<|endoftext|>", "<|im_start|>", "<|im_end|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    bpe.train_from_iterator(CORPUS, trainer)
    if template == THINKING:
        bpe.add_tokens(["<think>", "</think>", "<tool_call>", "</tool_call>"])
    return PreTrainedTokenizerFast(
        tokenizer_object=bpe, eos_token="<|im_end|>", pad_token="<|endoftext|>", chat_template=template
    )


def make_tiny_model(folder, architecture="llama", template=CHATML, **overrides) -> Path:
    """Save a seeded two-block model and its tokenizer in `folder`; `overrides` go to the model's config."""
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    tokenizer = make_tiny_tokenizer(template)
    settings = {
        "vocab_size": len(tokenizer),
        "hidden_size": 32,
        "intermediate_size": 64,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "max_position_embeddings": 4096,
        "initializer_range": 0.1,  # large enough that what the model says depends on the prompt
        "bos_token_id": None,
        "eos_token_id": tokenizer.eos_token_id,
        "pad_token_id": tokenizer.pad_token_id,
    }
    config = AutoConfig.for_model(architecture, **{**settings, **ARCHITECTURES.get(architecture, {}), **overrides})
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        model = AutoModelForCausalLM.from_config(config)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return Path(folder)
