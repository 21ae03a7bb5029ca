FROM python:3.11-slim-bookworm

# Agents build and test in this image: derive one that adds your projects' toolchains.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap git procps redis-server tini \
    && rm -rf /var/lib/apt/lists/*

# In an environment of its own, which is not on the PATH that agents' commands get.
COPY . /src
RUN python -m venv /opt/perennial \
    && /opt/perennial/bin/pip install --no-cache-dir /src \
    && ln -s /opt/perennial/bin/perennial /usr/local/bin/perennial

RUN useradd --create-home --uid 1000 perennial \
    && install -d -o perennial -m 700 /var/lib/perennial /projects
USER perennial
ENV PERENNIAL_HOME=/var/lib/perennial
WORKDIR /projects

# tini reaps the commands that outlive a worker.
ENTRYPOINT ["tini", "--", "perennial"]
CMD ["--help"]
