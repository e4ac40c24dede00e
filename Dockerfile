# docker build -t adcc .
# docker run --rm --user "$(id -u):$(id -g)" -v "$PWD:/models" adcc build model.py -o libgrad.so
FROM python:3.11-slim-bookworm

# adcc links its libraries with cc.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends gcc libc6-dev \
    && rm -rf /var/lib/apt/lists/*

COPY . /opt/adcc
RUN pip install --no-cache-dir /opt/adcc

WORKDIR /models
ENTRYPOINT ["adcc"]
CMD ["--help"]
