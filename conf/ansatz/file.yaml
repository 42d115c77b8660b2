_target_: qsd_flower.quantum.ansatz.CircuitFile
name: file
file: null  # OpenQASM 3
answers: null  # the class index for each outcome; by default they go round the classes
