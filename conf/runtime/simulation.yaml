_target_: qsd_flower.deploy.simulation.Simulation
name: simulation
