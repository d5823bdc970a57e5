from backlog import moved

moved.install()
