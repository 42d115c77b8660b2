_target_: qsd_flower.devices.born.NumpyDevice
name: numpy
