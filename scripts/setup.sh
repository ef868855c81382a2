#!/usr/bin/env bash
# Installs what is missing for one of three jobs:
#   demo     TeX, Ghostscript, on Linux the bubblewrap sandbox, and .venv with no extra
#   python   .venv with every extra
#   test     all of that, TeX's Chinese fonts, poppler and Chromium
# PYTHON names the interpreter for a new .venv. Valid on the bash 3.2 of macOS.
set -euo pipefail
cd "$(dirname "$0")/.."

TORCH=2.13.0
TEX_PACKAGES="amsmath amssymb bm booktabs cancel geometry mathrsfs mathtools multirow slashed upgreek xcolor"
CHINESE_FILES="CJK.sty c70gkai.fd gkaiu4e.tfm"
FONT_FILES="eurm10.pfb uhvr8a.pfb uplr8a.pfb rpxmi.pfb utmr8a.pfb rtxmi.pfb"
STAMP=.venv/imbench-setup

say() { printf 'setup: %s\n' "$*" >&2; }
fail() { say "$*"; exit 2; }
have() { command -v "$1" >/dev/null 2>&1; }

# Shows a command's output only if it fails. sudo asks for its password on the terminal itself.
quietly() {
    local output
    output=$("$@" 2>&1) || { printf '%s\n' "$output" >&2; return 1; }
}

package_manager() {
    local manager
    for manager in apt-get dnf pacman brew; do
        if have "$manager"; then echo "$manager"; return; fi
    done
}

packages_for() {
    case "$1:$2" in
        apt-get:tex) echo texlive-{latex-base,latex-recommended,latex-extra,fonts-recommended} ;;
        dnf:tex) echo texlive-collection-{latex,latexrecommended,latexextra,fontsrecommended} ;;
        pacman:tex) echo texlive-{latex,latexrecommended,latexextra,fontsrecommended} ;;
        apt-get:chinese-fonts) echo latex-cjk-chinese{,-arphic-gkai00mp} ;;
        dnf:chinese-fonts) echo texlive-{cjk,arphic} ;;
        pacman:chinese-fonts) echo texlive-{langcjk,langchinese} ;;
        brew:tex | brew:chinese-fonts) echo texlive ;;
        apt-get:poppler | dnf:poppler) echo poppler-utils ;;
        apt-get:venv) echo "python$("$python" -c 'import sys; print(*sys.version_info[:2], sep=".")')-venv" ;;
        *) echo "$2" ;;
    esac
}

install_system() {
    local manager part command packages="" sudo=""
    manager=$(package_manager)
    if [ -z "$manager" ]; then
        say "missing: $*. There is no apt-get, dnf, pacman or brew to install with."
        return 1
    fi
    for part in "$@"; do packages="$packages $(packages_for "$manager" "$part")"; done
    if [ "$manager" != brew ] && [ "$(id -u)" != 0 ]; then sudo="sudo "; fi
    case "$manager" in
        apt-get) command="env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends" ;;
        dnf) command="dnf install -y" ;;
        pacman) command="pacman -S --needed --noconfirm" ;;
        brew) command="brew install" ;;
    esac
    say "missing: $*. Installing for the whole system with: $sudo$command$packages"
    # One unreachable source fails the update, but need not fail the installation.
    if [ "$manager" = apt-get ]; then quietly ${sudo:+sudo} apt-get update -qq || true; fi
    # shellcheck disable=SC2086  # Split into words on purpose.
    quietly $sudo$command $packages
}

have_tex() {
    local package
    have pdflatex || return 1
    for package in $TEX_PACKAGES; do
        kpsewhich "$package.sty" >/dev/null 2>&1 || return 1
    done
}

# Takes one list of names, with spaces between them.
have_tex_files() {
    local file
    for file in $1; do
        kpsewhich "$file" >/dev/null 2>&1 || return 1
    done
}

set_up_programs() {
    local missing=()
    { have_tex && have_tex_files "$FONT_FILES"; } || missing+=(tex)
    have gs || missing+=(ghostscript)
    [ "$(uname -s)" != Linux ] || have bwrap || missing+=(bubblewrap)
    if [ ${#missing[@]} -gt 0 ] && ! install_system "${missing[@]}"; then
        say "could not install: ${missing[*]}."
    fi
    have_tex || fail "pdflatex is needed, with: $TEX_PACKAGES. Install TeX Live, then try again."
    have gs || fail "Ghostscript (gs) is needed. Install it, then try again."
    have_tex_files "$FONT_FILES" ||
        say "TeX lacks fonts that data synth --fonts needs. See docs/install.md."
}

set_up_test_programs() {
    local missing=()
    have_tex_files "$CHINESE_FILES" || install_system chinese-fonts ||
        say "TeX lacks its Chinese fonts, so CDM stops at Chinese text. See docs/install.md."
    have pdftoppm || missing+=(poppler)
    # Homebrew's Chromium is an unsigned application that macOS refuses to start.
    [ "$(uname -s)" != Linux ] || have chromium || have chromium-browser || missing+=(chromium)
    if [ ${#missing[@]} -gt 0 ] && ! install_system "${missing[@]}"; then
        fail "the tests need: ${missing[*]}. Install what is missing, then try again."
    fi
}

# Prefers a Python for which onnxruntime has a wheel, as in pyproject.toml. The demo needs that.
find_python() {
    local name check
    local supported='sys.version_info >= (3, 11)'
    local old_mac='sys.platform == "darwin" and (p.machine() != "arm64" or p.release() < "23")'
    local has_wheel="sys.version_info < ((3, 14) if $old_mac else (3, 15))"
    for check in "$supported and $has_wheel" "$supported"; do
        for name in ${PYTHON:-python3 python3.14 python3.13 python3.12 python3.11 python3.15}; do
            if "$name" -c "import platform as p, sys; sys.exit(not ($check))" 2>/dev/null; then
                echo "$name"
                return
            fi
        done
    done
    fail "Python 3.11 or newer is needed. Install it, or name it as in: make PYTHON=/path/to/python"
}

# The checkout's path is part of it because an environment does not survive a move.
fingerprint() { pwd -P; echo "$TORCH"; cat pyproject.toml; }

is_set_up() { [ -x .venv/bin/python ] && fingerprint | cmp -s - "$STAMP-$1"; }
pip_install() { quietly .venv/bin/pip install -q --disable-pip-version-check "$@"; }
# pip compiles what it installs, but not an editable package. Each process would do it again.
compile_sources() { .venv/bin/python -m compileall -q imbench || true; }

make_environment() {
    if .venv/bin/pip --version >/dev/null 2>&1; then return; fi
    python=$(find_python)
    # Debian and Ubuntu ship this part of Python separately.
    if ! "$python" -c 'import ensurepip' 2>/dev/null && have apt-get; then
        install_system venv || fail "$python cannot make environments. Install its venv package."
    fi
    say "making .venv with $python."
    "$python" -m venv --clear .venv
}

set_up_base() {
    if is_set_up base || is_set_up extras; then return; fi
    make_environment
    say "installing imbench into .venv."
    pip_install -e .
    compile_sources
    fingerprint >"$STAMP-base"
}

set_up_extras() {
    if is_set_up extras; then return; fi
    make_environment
    say "installing imbench, every extra and torch $TORCH into .venv."
    if [ "$(uname -s)" = Linux ] && ! pip_install --no-deps "torch==$TORCH+cpu" 2>/dev/null; then
        say "pip finds no CPU-only torch, so it will fetch the default build: several GB with CUDA."
        say "To avoid that, stop now and set PIP_EXTRA_INDEX_URL to PyTorch's index of CPU builds."
    fi
    local extras
    extras=$(.venv/bin/python -c 'import tomllib
with open("pyproject.toml", "rb") as file:
    print(*tomllib.load(file)["project"]["optional-dependencies"], sep=",")')
    pip_install "torch==$TORCH" -e ".[$extras]"
    compile_sources
    fingerprint >"$STAMP-extras"
}

# System packages come first, so that sudo asks for a password before the long wait.
case "${1:-}" in
    demo) set_up_programs; set_up_base ;;
    python) set_up_extras ;;
    test) set_up_programs; set_up_test_programs; set_up_extras ;;
    *) fail "usage: scripts/setup.sh demo|python|test" ;;
esac
