_target_: qsd_flower.quantum.circuit_file.CircuitFile
name: file
file: null  # OpenQASM 3
answers: null  # the class index for each outcome; by default they go round the classes
