# From the checkout's root: docker build -f docker/Dockerfile --target cpu -t imbench .

# Both images have this one TeX and Ghostscript, so that their render scores agree.
FROM debian:12-slim AS system
COPY docker/install.sh /usr/local/sbin/install-imbench
RUN install-imbench system
ENV HOME=/home/imbench LANG=C.UTF-8 PATH=/opt/imbench/bin:$PATH
WORKDIR /work

# torch's wheels bring CUDA's libraries, and NVIDIA's container toolkit brings the driver.
FROM system AS cuda
RUN --mount=target=/checkout HOME=/root install-imbench cuda /checkout
ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 1000
ENTRYPOINT ["imbench"]

FROM system AS cpu
ARG PIP_EXTRA_INDEX_URL
RUN --mount=target=/checkout HOME=/root install-imbench cpu /checkout
USER 1000
ENTRYPOINT ["imbench"]
