# The build context holds a static `hansa` and an empty folder `data`.
# `go run ./configs/devnet` makes it.
FROM scratch
COPY hansa /hansa
COPY --chown=65532:65532 data /data
USER 65532:65532
ENV HANSA_HOME=/data PATH=/
VOLUME /data
ENTRYPOINT ["/hansa"]
CMD ["start"]
