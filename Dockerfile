FROM debian:12-slim AS build
WORKDIR /src
# The packages get a layer of their own, which a change to the code does not rebuild.
COPY run .
RUN ./run prepare package
COPY . .
RUN ./run package

FROM debian:12-slim
COPY --from=build /src/build/release/highwater_*.deb /tmp/
# curl is for health checks.
RUN apt-get update \
 && apt-get install -y --no-install-recommends curl /tmp/highwater_*.deb \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --user-group --no-create-home highwater \
 && install -d -o highwater -g highwater /var/lib/highwater \
 && install -D -m 644 /dev/null /etc/highwater/node.properties
USER 10001:10001
WORKDIR /var/lib/highwater
ENTRYPOINT ["highwater"]
CMD ["node", "/etc/highwater/node.properties"]
