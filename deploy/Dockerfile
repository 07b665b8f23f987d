# From the repository's root:
#   docker build --file deploy/Dockerfile --build-arg EXTRA_PACKAGES="langchain-openai astrapy" --tag flow-assembler .
# That is the worker's image. `--target langflow` gives the same with Langflow, which then loads the plugin.
# For a package index of your own, add `--secret id=pip.conf,src=FILE`. That file may name /run/secrets/ca.pem as its
# `cert`, given `--secret id=ca.pem,src=FILE`.

# Any image with Python 3.11 to 3.14, its venv module and `useradd`.
ARG BASE=python:3.13-slim

# A stage of its own, so that a change to pyproject.toml installs nothing anew unless it changes this list.
FROM $BASE AS requirements
COPY pyproject.toml /
RUN python -c "import tomllib; print(*tomllib.load(open('/pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')" \
    > /requirements.txt

FROM $BASE AS packages
RUN useradd --uid 10001 --no-create-home --home-dir /nonexistent assembler && python -m venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 DO_NOT_TRACK=true
WORKDIR /app
COPY constraints.txt ./
COPY --from=requirements /requirements.txt ./
# What your flows' components import. Install what your Langflow has, or such flows get `missing-package`.
ARG EXTRA_PACKAGES=""
RUN --mount=type=secret,id=pip.conf,target=/etc/pip.conf --mount=type=secret,id=ca.pem \
    pip install --constraint constraints.txt --requirement requirements.txt $EXTRA_PACKAGES

FROM packages AS wheel
COPY pyproject.toml README.md ./
COPY flow_assembler flow_assembler
COPY tasks tasks
COPY worker worker
RUN --mount=type=secret,id=pip.conf,target=/etc/pip.conf --mount=type=secret,id=ca.pem \
    pip wheel --no-deps --wheel-dir /wheel .

FROM packages AS langflow
RUN --mount=type=secret,id=pip.conf,target=/etc/pip.conf --mount=type=secret,id=ca.pem \
    pip install --constraint constraints.txt langflow-base && install --directory --owner 10001 /data
COPY --from=wheel /wheel /wheel
RUN pip install --no-index --no-deps /wheel/*.whl
USER 10001
ENV HOME=/data LANGFLOW_CONFIG_DIR=/data LANGFLOW_SAVE_DB_IN_CONFIG_DIR=true
EXPOSE 7860
CMD ["langflow", "run"]

FROM packages AS worker
COPY --from=wheel /wheel /wheel
RUN pip install --no-index --no-deps /wheel/*.whl
COPY examples examples
USER 10001
# The user has no home, and lfx cannot load its settings without a cache folder. `restore` needs them.
ENV XDG_CACHE_HOME=/tmp/cache
EXPOSE 9464
CMD ["flow-assembler", "worker"]
