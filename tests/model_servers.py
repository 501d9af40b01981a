"""Real model servers on loopback, for `make test-servers`: llama.cpp's and Ollama's, which must be on the PATH."""

import os
import shutil
import signal
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import gguf
import pytest

THREADS = os.environ.get("OMP_NUM_THREADS") or max(os.cpu_count() // 2, 1)
SPLITTERS = {"llama": "smollm", "smollm3": "smaug-bpe"}  # llama.cpp's names for SmolLM2's and SmolLM3's tokenizers


def servable(rounded, folder, path):
    """Write the GGUF file `rounded` again with the tokenizer and chat template in `folder`, which a server needs."""
    from transformers import AutoTokenizer

    reader, tokenizer = gguf.GGUFReader(rounded), AutoTokenizer.from_pretrained(folder)
    family = reader.fields["general.architecture"].contents()
    writer = gguf.GGUFWriter(path, family)
    for name, field in reader.fields.items():
        if name.startswith(f"{family}."):
            writer.add_key_value(name, field.contents(), field.types[0])
    added = {at: 3 if token.special else 4 for at, token in tokenizer.added_tokens_decoder.items()}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(SPLITTERS[family])
    writer.add_token_list(tokenizer.convert_ids_to_tokens(range(len(tokenizer))))
    writer.add_token_types([added.get(at, 1) for at in range(len(tokenizer))])
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)
    writer.add_add_bos_token(False)
    for tensor in reader.tensors:
        writer.add_tensor(tensor.name, tensor.data, raw_dtype=tensor.tensor_type)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def free_port():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return free.getsockname()[1]


@contextmanager
def running(command, port, log, health="/health", env=None):
    """Run a server until the block ends. Gives its base URL once it answers."""
    if not shutil.which(command[0]):
        pytest.fail(f"{command[0]} is not on the PATH. Install it, for example from conda-forge.")
    with Path(log).open("w") as out:
        server = subprocess.Popen(list(map(str, command)), stdout=out, stderr=out, start_new_session=True, env=env)
    try:
        while True:
            assert server.poll() is None, Path(log).read_text()
            try:
                urllib.request.urlopen(f"http://127.0.0.1:{port}{health}", timeout=5).close()
                break
            except OSError:
                time.sleep(0.2)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        if server.poll() is None:
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


@contextmanager
def llama_server(file, folder, name, window):
    """llama.cpp's server at its defaults, but for the window and the threads."""
    port = free_port()
    options = ["--model", file, "--alias", name, "--ctx-size", window, "--host", "127.0.0.1", "--port", port]
    with running(["llama-server", *options, "--threads", THREADS], port, folder / "llama.log") as url:
        yield url


@contextmanager
def ollama(file, folder, name, window):
    """Ollama, with a home of its own that holds only this model."""
    port = free_port()
    own = {"HOME": folder, "OLLAMA_MODELS": folder / "models", "OLLAMA_HOST": f"127.0.0.1:{port}"}
    own |= {"OLLAMA_NO_CLOUD": 1, "OLLAMA_CONTEXT_LENGTH": window}
    env = os.environ | {key: str(value) for key, value in own.items()}
    (folder / "Modelfile").write_text(f"FROM {file}\nPARAMETER num_thread {THREADS}\n")
    with running(["ollama", "serve"], port, folder / "ollama.log", "/api/version", env) as url:
        subprocess.run(["ollama", "create", name, "-f", folder / "Modelfile"], env=env, check=True, capture_output=True)
        yield url
