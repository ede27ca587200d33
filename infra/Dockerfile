# From the repository's root: docker build -f infra/Dockerfile -t turnout .
FROM python:3.11.13-slim-bookworm AS base
ENV PYTHONUNBUFFERED=1

FROM base AS build
WORKDIR /source
COPY . .
RUN python -m venv --without-pip /opt/turnout \
    && pip --python /opt/turnout/bin/python install --no-cache-dir --constraint requirements.lock .

# The Kubernetes API for docker-compose. Its programs are fetched now, so that starting needs no network.
FROM base AS cluster
COPY --from=build /opt/turnout /opt/turnout
ENV PATH=/opt/turnout/bin:$PATH
RUN python -c "from infra.local.programs import find; find('etcd', 'kube-apiserver', 'kube-controller-manager')"

# py-rattler is over a quarter of the install, and only fetches those programs.
FROM build AS trimmed
RUN pip --python /opt/turnout/bin/python uninstall --yes py-rattler

FROM base AS turnout
COPY --from=trimmed /opt/turnout /opt/turnout
ENV PATH=/opt/turnout/bin:$PATH
USER 65532:65532
ENTRYPOINT ["turnout"]
