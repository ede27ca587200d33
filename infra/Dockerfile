# From the repository's root: docker build -f infra/Dockerfile -t turnout .
FROM python:3.11.13-slim-bookworm AS python

FROM python AS build
WORKDIR /source
COPY . .
RUN python -m venv --without-pip /opt/turnout \
    && pip --python /opt/turnout/bin/python install --no-cache-dir --constraint requirements.lock .

FROM python AS installed
COPY --from=build /opt/turnout /opt/turnout
ENV PATH=/opt/turnout/bin:$PATH PYTHONUNBUFFERED=1

# The Kubernetes API for docker-compose. Its programs are fetched now, so that starting needs no network.
FROM installed AS cluster
RUN python -c "from infra.local.programs import find; find('etcd', 'kube-apiserver', 'kube-controller-manager')"

FROM installed AS turnout
USER 65532:65532
ENTRYPOINT ["turnout"]
