FROM debian:12-slim AS build
WORKDIR /src
# The packages get a layer of their own, which a change to the code does not rebuild.
COPY run .
RUN ./run prepare build
COPY . .
RUN ./run build && strip build/release/highwater

FROM debian:12-slim
# curl is for health checks; the rest are the program's shared libraries.
RUN apt-get update \
 && apt-get install -y --no-install-recommends \
      curl libfmt9 libgrpc++1.51 libisal2 liblz4-1 libprotobuf32 librocksdb7.8 libsnappy1v5 \
      libprometheus-cpp-core1.0 libspdlog1.10 libyaml-cpp0.7 libzstd1 zlib1g \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --user-group --no-create-home highwater \
 && install -d -o highwater -g highwater /var/lib/highwater \
 && install -D -m 644 /dev/null /etc/highwater/node.properties
COPY --from=build /src/build/release/highwater /usr/local/bin/
USER 10001:10001
WORKDIR /var/lib/highwater
ENTRYPOINT ["highwater"]
CMD ["node", "/etc/highwater/node.properties"]
