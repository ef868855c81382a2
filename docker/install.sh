#!/bin/sh
# Builds an image in a clean Debian 12, as root, in two steps:
#   system                TeX, Ghostscript, Python and the user `imbench`
#   cpu|cuda CHECKOUT     imbench in /opt/imbench, with that build of torch
set -eu

TORCH=2.13.0
EXTRAS=torch,export,hf,hub,openai,dask
ENVIRONMENT=/opt/imbench

# Upstream releases. Debian's own revisions stay free, since they carry its security fixes.
PINNED="texlive-binaries=2022.20220321.* texlive-base=2022.20230122-*
texlive-latex-base=2022.20230122-* texlive-latex-recommended=2022.20230122-*
texlive-latex-extra=2022.20230122-* texlive-fonts-recommended=2022.20230122-*
latex-cjk-chinese=4.8.5-* latex-cjk-chinese-arphic-gkai00mp=2.0*
ghostscript=10.0.0~dfsg-* libfreetype6=2.12.1+dfsg-*"

install_system() {
    export DEBIAN_FRONTEND=noninteractive
    apt-get update -qq
    set -f
    # shellcheck disable=SC2086  # Split into words on purpose.
    apt-get install -y -qq --no-install-recommends $PINNED bubblewrap ca-certificates python3-venv
    set +f
    rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb
    useradd --uid 1000 --create-home imbench
    # `docker run --user` may name anyone, and TeX and imbench keep their caches under HOME.
    install -d -m 1777 -o imbench /home/imbench /work
}

install_imbench() {
    python3 -m venv "$ENVIRONMENT"
    export PIP_NO_CACHE_DIR=1
    if [ "$1" = cpu ] && ! "$ENVIRONMENT/bin/pip" install -q --no-deps "torch==$TORCH+cpu"; then
        echo "pip finds no CPU-only torch, so this image gets the default build: several GB more." >&2
        echo "To avoid that, give the build argument PIP_EXTRA_INDEX_URL. See docs/install.md." >&2
    fi
    "$ENVIRONMENT/bin/pip" install -q "torch==$TORCH" "${2}[$EXTRAS]"
    if [ "$1" = cuda ]; then
        "$ENVIRONMENT/bin/python" -c 'import sys, torch
sys.exit(None if torch.version.cuda else f"torch {torch.__version__} is not a CUDA build.")'
    fi
    ln -sf "$ENVIRONMENT/bin/imbench" /usr/local/bin/imbench
    IMBENCH_CACHE=/tmp/imbench-check imbench doctor
    rm -rf /tmp/imbench-check
}

case "${1:-}:$#" in
    system:1) install_system ;;
    cpu:2 | cuda:2) install_imbench "$1" "$2" ;;
    *) echo "usage: install.sh system | install.sh cpu|cuda CHECKOUT" >&2; exit 2 ;;
esac
