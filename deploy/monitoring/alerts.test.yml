# promtool test rules alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: A busy, healthy hub with a short outage raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="memstream"}', values: 1x10 0 0 1x20}
      - {series: memstream_stream_up, values: 1x10 0 0 1x20}
      - {series: memstream_unpushed_age_seconds, values: 0+60x10 0x20}
      - {series: memstream_relay_lag_seconds, values: 0x30}
      - {series: memstream_relay_lag_commits, values: 0x30}
      - {series: 'memstream_sink_state{sink="a", state="blocked"}', values: _x10 1 1 stale}
      - {series: 'memstream_sink_heartbeat_timestamp_seconds{sink="a"}', values: 0+60x30}
      - {series: 'memstream_sink_lag_seconds{sink="a"}', values: 0+60x10 0x20}
      - {series: 'memstream_sink_dead_letters{sink="a"}', values: 0x30}
      - {series: 'memstream_sink_differing_notes{sink="a"}', values: 0x30}
      - {series: 'memstream_source_up{source="s"}', values: 1x10 0 0 1x20}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[30m])', eval_time: 30m, exp_samples: []}

  - name: A paused sink and a stream that is being rebuilt raise nothing
    interval: 1m
    input_series:
      - {series: 'memstream_sink_state{sink="a", state="paused"}', values: 1x30}
      - {series: 'memstream_sink_lag_seconds{sink="a"}', values: 0+60x30}
      - {series: 'memstream_sink_heartbeat_timestamp_seconds{sink="a"}', values: 0x30}
      - {series: memstream_relay_lag_seconds, values: 9000000-1000x30}
      - {series: memstream_relay_lag_commits, values: 90000-1000x30}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[30m])', eval_time: 30m, exp_samples: []}

  - name: Each lasting fault raises its one alert
    interval: 1m
    input_series:
      - {series: 'up{job="memstream"}', values: 0x30}
      - {series: 'up{job="other"}', values: 0x30}
      - {series: memstream_stream_up, values: 0x30}
      - {series: memstream_unpushed_age_seconds, values: 0+60x30}
      - {series: memstream_relay_lag_seconds, values: 0+60x30}
      - {series: memstream_relay_lag_commits, values: 3x30}
      - {series: 'memstream_sink_state{sink="revoked", state="blocked"}', values: 1x30}
      - {series: 'memstream_sink_lag_seconds{sink="revoked"}', values: 0+60x30}
      - {series: 'memstream_sink_state{sink="slow", state="retrying"}', values: 1x30}
      - {series: 'memstream_sink_lag_seconds{sink="slow"}', values: 0+60x30}
      - {series: 'memstream_sink_state{sink="gone", state="stopped"}', values: 1x30}
      - {series: 'memstream_sink_heartbeat_timestamp_seconds{sink="gone"}', values: 60x30}
      - {series: 'memstream_sink_dead_letters{sink="picky"}', values: 2x30}
      - {series: 'memstream_sink_differing_notes{sink="picky"}', values: 0x30}
      - {series: 'memstream_source_up{source="vault"}', values: 0x30}
    promql_expr_test:
      - expr: count by (alertname, sink, source) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {value: 1, labels: '{alertname="MemstreamDown"}'}
          - {value: 1, labels: '{alertname="MemstreamStreamDown"}'}
          - {value: 1, labels: '{alertname="MemstreamRemoteBehind"}'}
          - {value: 1, labels: '{alertname="MemstreamRelayBehind"}'}
          - {value: 1, labels: '{alertname="MemstreamSinkBlocked", sink="revoked"}'}
          - {value: 1, labels: '{alertname="MemstreamSinkBehind", sink="slow"}'}
          - {value: 1, labels: '{alertname="MemstreamSinkSilent", sink="gone"}'}
          - {value: 1, labels: '{alertname="MemstreamUndelivered", sink="picky"}'}
          - {value: 1, labels: '{alertname="MemstreamSourceFailing", source="vault"}'}
    alert_rule_test:
      - alertname: MemstreamUndelivered
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, sink: picky}
            exp_annotations:
              summary: "The target of picky refused changes: 2."
              fix: See `memstream dlq list` for a feed, and `memstream status` for a mirror.
