apiVersion: 1
providers:
  - name: stream-acq
    type: file
    options:
      path: /etc/grafana/dashboards
