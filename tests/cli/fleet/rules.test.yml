# For `promtool test rules`: the alerts that take hours to fire. Time starts at zero.
rule_files: [../../../assets/prometheus/clockscope.rules.yml]
evaluation_interval: 1m

tests:
  - interval: 1m
    input_series:
      - { series: 'clockscope_last_run_timestamp_seconds{instance="stopped"}', values: "0x240" }
      - { series: 'clockscope_last_run_timestamp_seconds{instance="running"}', values: "0+60x240" }
      - { series: 'clockscope_last_run_timestamp_seconds{instance="removed"}', values: "0+60x150 stale" }
      - { series: 'clockscope_last_run_timestamp_seconds{instance="down"}', values: "0+60x150 stale" }
      - { series: 'up{instance="running"}', values: "1x240" }
      - { series: 'up{instance="removed"}', values: "1x240" }
      - { series: 'up{instance="down"}', values: "1x150 0x90" }
      - { series: 'clockscope_verdict{instance="starved", verdict="inconclusive"}', values: "1x240" }
      - { series: 'clockscope_verdict{instance="busy-once", verdict="inconclusive"}', values: "1x65 0x175" }
      - { series: 'clockscope_finding{instance="slow", level="warn"}', values: "0x150 1x90" }
      - { series: 'clockscope_finding{instance="guest", level="info"}', values: "1x240" }
      - { series: 'clockscope_witness_rate_low_ratio{instance="fast", witness="chrony"}', values: "0.0003x240" }
      - { series: 'clockscope_witness_rate_high_ratio{instance="losing", witness="ntp"}', values: "-0.0003x240" }
      - { series: 'clockscope_witness_rate_low_ratio{instance="vague", witness="ntp"}', values: "-0.01x240" }
      - { series: 'clockscope_witness_rate_high_ratio{instance="vague", witness="ntp"}', values: "0.01x240" }
      - { series: 'clockscope_witness_offset_high_seconds{instance="behind", witness="ntp"}', values: "-0.2x240" }
      - { series: 'clockscope_witness_offset_low_seconds{instance="set-right", witness="ntp"}', values: "0.2x65 0x175" }
      - { series: 'clockscope_witness_up{instance="cut-off", witness="ntp"}', values: "0x240" }
      - { series: 'clockscope_witness_up{instance="unprivileged", witness="ptp"}', values: "0x240" }
    promql_expr_test:
      - expr: max_over_time(ALERTS{alertstate="firing"}[2h])
        eval_time: 2h
        exp_samples: []
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 4h
        exp_samples:
          - { labels: '{alertname="ClockscopeStale", instance="stopped"}', value: 1 }
          - { labels: '{alertname="ClockscopeMissing", instance="removed"}', value: 1 }
          - { labels: '{alertname="ClockscopeInconclusive", instance="starved"}', value: 1 }
          - { labels: '{alertname="ClockscopeWarning", instance="slow"}', value: 1 }
          - { labels: '{alertname="ClockscopeRateOff", instance="fast"}', value: 1 }
          - { labels: '{alertname="ClockscopeRateOff", instance="losing"}', value: 1 }
          - { labels: '{alertname="ClockscopeTimeOff", instance="behind"}', value: 1 }
          - { labels: '{alertname="ClockscopeWitnessLost", instance="cut-off"}', value: 1 }
