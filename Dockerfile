# Any image with Python 3.11 and its venv module will do.
ARG BASE=python:3.11-slim

FROM ${BASE} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
# pip stays in this stage, and installs into an environment that has none.
RUN python3 -m venv /opt/pip && python3 -m venv --without-pip /opt/trimtab
WORKDIR /source
COPY requirements.txt .
# The secrets are optional. They name a private index and its authority, and stay out of the layers.
RUN --mount=type=secret,id=pip.conf,target=/etc/pip.conf --mount=type=secret,id=pip.crt \
    /opt/pip/bin/pip --python /opt/trimtab/bin/python install \
    --no-deps --no-compile --only-binary :all: --requirement requirements.txt
# The root is read-only at run time, so Python could keep no bytecode of its own. Unchecked,
# because a layer need not preserve the files' times.
RUN python3 -m compileall -q -j 0 --invalidation-mode unchecked-hash /opt/trimtab/lib
COPY pyproject.toml README.md ./
COPY operators operators
RUN --mount=type=secret,id=pip.conf,target=/etc/pip.conf --mount=type=secret,id=pip.crt \
    /opt/pip/bin/pip --python /opt/trimtab/bin/python install --no-deps --no-compile . \
    && /opt/pip/bin/pip --python /opt/trimtab/bin/python check \
    && python3 -m compileall -q --invalidation-mode unchecked-hash /opt/trimtab/lib/*/site-packages/trimtab

FROM ${BASE}
# The official images come without the standard library's bytecode.
RUN python3 -m compileall -q -j 0 -x '/(site-packages|tests?)/' --invalidation-mode unchecked-hash \
    "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"
# Under a kubelet, a user without an entry gets the group 0.
RUN echo 'trimtab:x:65532:65532::/nonexistent:/usr/sbin/nologin' >>/etc/passwd
COPY --from=build /opt/trimtab /opt/trimtab
# Kopf asks for the user's name, also where the cluster assigns another user. Keys pass through
# temporary files, and /dev/shm is writable under a read-only root.
ENV PATH=/opt/trimtab/bin:$PATH USER=trimtab TMPDIR=/dev/shm PYTHONUNBUFFERED=1
USER 65532:65532
ENTRYPOINT ["trimtab"]
CMD ["run"]
