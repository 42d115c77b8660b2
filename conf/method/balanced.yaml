_target_: qsd_flower.learning.methods.balanced.Balanced
name: balanced
lr: 0.2  # local; it is shared among a round's steps, and shrinks from round to round
server_lr: 1.6  # radians, the length of the first server step
gradient: two_shot  # spsa
shots: 1  # per circuit
local_decay: 0.7  # local steps shrink as round^-local_decay
local_growth: 10  # local steps grow with the number of angles, up to this many
server_decay: 0.85  # the server's step shrinks as clock^-server_decay
steady_tick: 0.3  # the clock gains 1 when the gradient turns round, and this while it does not
memory: 0.88  # the share that the server's running means keep each round
left_behind: 0.58  # radians from the iterates at which their average forgets half its past
burn_in: 3.0  # the clock reading at which an iterate counts half in the average
