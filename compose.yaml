services:
  calibkit:
    build: .
    restart: unless-stopped
    # Loopback only. docs/hosting.md shows how to put a reverse proxy and sign-in in front.
    ports:
      - "127.0.0.1:8501:8501"
    volumes:
      - data:/data
    env_file:
      - path: .env
        required: false

volumes:
  data:
