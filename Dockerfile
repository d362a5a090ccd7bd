FROM python:3.11-slim-bookworm AS build
WORKDIR /source
COPY pyproject.toml requirements.lock README.md LICENSE ./
COPY hub hub
COPY sinks sinks
COPY sources sources
RUN python -m venv /opt/memstream \
    && /opt/memstream/bin/pip install --no-cache-dir --constraint requirements.lock .

FROM python:3.11-slim-bookworm
RUN apt-get update \
    && apt-get install --yes --no-install-recommends git openssh-client ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --home-dir /data --create-home memstream
COPY --from=build /opt/memstream /opt/memstream
ENV PATH=/opt/memstream/bin:$PATH MEMSTREAM_HOME=/data/home
USER 10001
WORKDIR /data
EXPOSE 3005
ENTRYPOINT ["memstream"]
CMD ["up", "--host", "0.0.0.0"]
