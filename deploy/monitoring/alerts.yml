# Prometheus alert rules for memstream. They expect the scrape job to be named memstream.
groups:
  - name: memstream
    rules:
      - alert: MemstreamDown
        expr: up{job="memstream"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The hub does not answer, or refuses the token.
          fix: Run `memstream status` on its machine.

      - alert: MemstreamStreamDown
        expr: memstream_stream_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The hub cannot reach its stream. Writes go on, but nothing is delivered.
          fix: Run `memstream doctor`.

      - alert: MemstreamRemoteBehind
        expr: memstream_unpushed_age_seconds > 15 * 60
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Commits have waited for over 15 minutes to be pushed. Sinks get them only then.
          fix: Run `memstream sync`.

      - alert: MemstreamRelayBehind
        # A rebuild publishes old commits, so their age alone says nothing.
        expr: memstream_relay_lag_seconds > 5 * 60 and memstream_relay_lag_commits >= memstream_relay_lag_commits offset 5m
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Commits are not being published to the stream.
          fix: Run `memstream status`.

      - alert: MemstreamSinkBlocked
        expr: max without (state) (memstream_sink_state{state=~"blocked|misconfigured"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The sink {{ $labels.sink }} needs an operator."
          fix: Run `memstream status` for the cause.

      - alert: MemstreamSinkSilent
        expr: >-
          time() - memstream_sink_heartbeat_timestamp_seconds > 2 * 60
          unless ignoring (state) memstream_sink_state{state=~"paused|blocked|misconfigured|standby"}
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "No runner has reported for the sink {{ $labels.sink }}."
          fix: "Start it again, or forget it with `memstream sink remove {{ $labels.sink }}`."

      - alert: MemstreamSinkBehind
        expr: >-
          memstream_sink_lag_seconds > 15 * 60
          unless ignoring (state) memstream_sink_state{state=~"paused|blocked|misconfigured|standby"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The sink {{ $labels.sink }} is over 15 minutes behind."
          fix: Run `memstream status` for the cause.

      - alert: MemstreamUndelivered
        expr: memstream_sink_dead_letters + memstream_sink_differing_notes > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The target of {{ $labels.sink }} refused changes: {{ $value }}."
          fix: See `memstream dlq list` for a feed, and `memstream status` for a mirror.

      - alert: MemstreamSourceFailing
        expr: memstream_source_up == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The source {{ $labels.source }} cannot be read."
          fix: Run `memstream status` for the cause.
