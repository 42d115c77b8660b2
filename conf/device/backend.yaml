_target_: qsd_flower.devices.backend.BackendDevice
name: backend
backend: fake_manila  # one of IBM's offline snapshots, or a list with one per client
