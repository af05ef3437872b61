#!/usr/bin/env bash
# A llama.cpp server, and the smallest chat model that it can serve, converted from its publisher's weights.
set -euo pipefail

folder=$TOOLS/llama
mkdir -p "$TOOLS/bin"
if [[ ! -x $folder/bin/llama-server ]]; then
    micromamba create --yes --quiet --prefix "$folder" --channel conda-forge 'llama.cpp=8646=cpu*'
fi
ln -sf "$folder/bin/llama-server" "$TOOLS/bin/llama-server"

if [[ ! -f $folder/smollm2.gguf ]]; then
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    python3 -m venv "$scratch/venv"
    "$scratch/venv/bin/pip" install -qq --no-compile \
        torch==2.13.0 transformers==5.27.1 huggingface_hub==2.9.0 gguf==0.19.0 sentencepiece==0.2.3
    "$scratch/venv/bin/hf" download HuggingFaceTB/SmolLM2-135M-Instruct \
        config.json model.safetensors tokenizer.json tokenizer_config.json --quiet --local-dir "$scratch/model"
    "$scratch/venv/bin/python" "$folder/bin/convert_hf_to_gguf.py" "$scratch/model" \
        --outtype q8_0 --outfile "$scratch/smollm2.gguf" 2> "$scratch/log" || { cat "$scratch/log"; exit 1; }
    mv "$scratch/smollm2.gguf" "$folder"
fi
