_target_: qsd_flower.deploy.deployment.Deployment
name: deployment
address: null  # host:port of a running SuperLink's Control API; null starts one on loopback
certificate: null  # its CA certificate
start_quorum: 1.0  # the share of labs that must be there for a run to start
quorum: 0.5  # the share of the labs asked that must reply for a round to count
wait: 120.0  # seconds to wait for labs to connect
round_timeout: 600.0  # seconds to wait for a simulated lab's reply; a real one has no limit
