"""Where people keep credentials outside their projects. tool_settings.py finds those inside toolchains."""

import re
from collections.abc import Mapping
from pathlib import Path

from gate.workspace.folders import locate

# Shell start-up files are here because people export keys in them, and a CLI's shell would read them again.
_PRIVATE = """
    .ssh .gnupg .netrc .git-credentials .pgpass .my.cnf .vault-token .password-store .env .secrets
    .aws .azure .kube .docker/config.json .terraform.d/credentials.tfrc.json
    .npmrc .pypirc .gem/credentials .local/share/gem/credentials .hex/hex.config $GRADLE_USER_HOME/gradle.properties
    .cache/huggingface/token .cache/huggingface/stored_tokens $HF_HOME/token $HF_HOME/stored_tokens
    .config/gcloud .config/gh .config/glab-cli .config/git/credentials .config/op .config/rclone .config/sops
    .profile .bashrc .bash_profile .bash_login .zshenv .zprofile .zshrc .config/fish
    .bash_history .zsh_history .python_history .psql_history .local/share/fish .local/share/keyrings
    $GOOGLE_APPLICATION_CREDENTIALS $AWS_SHARED_CREDENTIALS_FILE $KUBECONFIG $SSH_AUTH_SOCK
"""
LOGINS = {
    "claude": ".claude .claude.json $CLAUDE_CONFIG_DIR",
    "codex": ".codex $CODEX_HOME",
    "gemini": ".gemini",
    "opencode": ".local/share/opencode .config/opencode",
    "aider": ".aider .aider.conf.yml",
}
# A model, a provider or a file of instructions may be called after a CLI. `python -m aider` does run one.
_NAMESAKES = r"--[\w-]*(?:model|provider|profile)[= ]\S+| -m +(?:claude|codex|gemini)\b|\w+\.md\b"


def private_paths(env: Mapping[str, str]) -> list[Path]:
    """Every store of credentials that exists, the agent CLIs' logins included."""
    paths = locate(" ".join([_PRIVATE, *LOGINS.values()]), env)
    return [path for path in paths if not (path.name == ".env" and path.is_dir())]  # That is a virtualenv.


def logins_named_in(text: str, env: Mapping[str, str]) -> list[Path]:
    """The logins of the CLIs that a command or a script names, as a program or a package."""
    if not any(cli in text for cli in LOGINS):  # The text may be a whole program, and the patterns are slow.
        return []
    text = re.sub(_NAMESAKES, "", text)
    as_a_package = r"-code|-cli|-ai|-chat|[-_](?:agent|code)[-_]sdk|-sdk"
    named = (cli for cli in LOGINS if re.search(rf"(?<![\w-]){cli}(?:{as_a_package})?(?![\w/-])", text))
    return locate(" ".join(LOGINS[cli] for cli in named), env)
