"""The direct call against a real llama.cpp server. This tests the protocol, not the model's skill.

SmolLM2's own chat template ignores tools, so `tools.jinja` stands in for it. Left alone it repeats one
sentence for ever, so the tokens that close a JSON string are favoured.
"""

import json
import os
import shlex
import shutil
from pathlib import Path

import pytest

from tests.agents.rig import DIRECT, Rig

pytestmark = pytest.mark.peer

SERVE = """
llama-server --model {model} --chat-template-file {template} --port 8080 --ctx-size 4096 --verbose \
    --threads 1 --temp 0 --dry-multiplier 2 --logit-bias 1270+8 --logit-bias 18+4 \
    > {log} 2>&1 &
trap "kill $!" EXIT
until curl -sf http://127.0.0.1:8080/health > /dev/null; do kill -0 $! || exit 3; sleep 0.2; done
"$@"
"""


def test_llama_cpp_answers_with_a_function_call(tmp_path):
    tools = Path(shutil.which("llama-server")).parent.parent
    paths = {
        "model": tools / "llama/smollm2.gguf",
        "template": Path(__file__).with_name("tools.jinja"),
        "log": tmp_path / "server.log",
    }
    script = SERVE.format(**{name: shlex.quote(os.fspath(path)) for name, path in paths.items()})
    rig = Rig(tmp_path, "model")
    rig.configure(**DIRECT | {"base_url": "http://127.0.0.1:8080/v1"})
    beat = rig.once([{"status": 500}], inside=["sh", "-c", script, "sh"])
    parsed = [line for line in paths["log"].read_text(errors="replace").splitlines() if "Parsed message" in line]
    arguments = json.loads(json.loads(parsed[-1].partition(": ")[2])["tool_calls"][0]["function"]["arguments"])
    assert (arguments.get("findings") or arguments["summary"])[:20] in beat["summary"] + str(beat["findings"])
