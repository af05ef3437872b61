#!/usr/bin/env bash
# The agent CLIs, at the versions that gate/agents names as tested.
set -euo pipefail

packages=(
    @anthropic-ai/claude-code@2.1.358
    @openai/codex@0.177.4
    @google/gemini-cli@0.72.0
    opencode-ai@1.19.5
)

mkdir -p "$TOOLS/bin" "$TOOLS/agents"
if [[ "$(cat "$TOOLS/agents/installed" 2>/dev/null)" != "${packages[*]}" ]]; then
    npm install --prefix "$TOOLS/agents" --no-audit --no-fund --save-exact "${packages[@]}"
    echo "${packages[*]}" > "$TOOLS/agents/installed"
fi
for program in claude codex gemini opencode; do
    ln -sf "$TOOLS/agents/node_modules/.bin/$program" "$TOOLS/bin/$program"
done

# The tests bring up loopback in an empty network namespace, where opencode could not download its ripgrep.
if ! command -v ip > /dev/null || ! command -v rg > /dev/null; then
    apt-get update -qq
    apt-get install -y -qq iproute2 ripgrep
fi
