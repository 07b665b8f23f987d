# From the repository's root:
#   docker build --file deploy/Dockerfile --build-arg EXTRA_PACKAGES="langchain-openai astrapy" --tag flow-assembler .
FROM python:3.13-slim

WORKDIR /app
COPY pyproject.toml constraints.txt README.md ./
COPY flow_assembler flow_assembler
COPY tasks tasks
COPY worker worker
COPY examples examples

# What your flows' components import. Install what your Langflow has, or such flows get `missing-package`.
ARG EXTRA_PACKAGES=""
RUN pip install --no-cache-dir --constraint constraints.txt . $EXTRA_PACKAGES

RUN useradd --uid 10001 --create-home assembler
USER 10001
ENV DO_NOT_TRACK=true
EXPOSE 9464
CMD ["flow-assembler", "worker"]
