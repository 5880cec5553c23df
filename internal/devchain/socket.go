package devchain

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/coder/websocket"

	"sluice/internal/devchain/render"
)

const socketWriteTimeout = 30 * time.Second

// A socket is one WebSocket connection.
type socket struct {
	conn    *websocket.Conn
	ctx     context.Context // ends with the connection
	hangUp  context.CancelFunc
	writing sync.Mutex
}

func (n *Node) serveSocket(rw http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(rw, r, nil)
	if err != nil {
		return // Accept has told the client why
	}
	defer conn.CloseNow() //nolint:errcheck // the client is gone either way
	conn.SetReadLimit(maxRequestBytes)
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()

	sock := &socket{conn: conn, ctx: ctx, hangUp: cancel}
	for {
		_, data, err := conn.Read(ctx)
		if err != nil {
			return
		}
		go n.serveMessage(sock, data)
	}
}

func (n *Node) serveMessage(sock *socket, data []byte) {
	m, err := parseMessage(data)
	if m.metered() > 0 {
		n.stats.update(func(c *Stats) { c.SocketMessages++ })
	}
	x := n.begin(sock.ctx, m)
	x.socket = sock
	if x.injects(DropSocket) {
		sock.hangUp()
		return
	}
	if err == nil {
		err = x.admit()
	}
	// Holding the socket while eth_subscribe runs puts its answer before any head.
	sock.send(n.timestamps(), func(w *render.Writer) {
		defer x.close(w)
		if err != nil {
			writeResponse(w, m.id(), nil, err)
		} else {
			x.answer(w)
		}
	})
}

// send sends one message. write must close the Writer it is given.
func (sock *socket) send(timestamps bool, write func(*render.Writer)) {
	sock.writing.Lock()
	defer sock.writing.Unlock()
	ctx, cancel := context.WithTimeout(sock.ctx, socketWriteTimeout)
	defer cancel()
	frame, err := sock.conn.Writer(ctx, websocket.MessageText)
	if err == nil {
		write(render.NewWriter(frame, timestamps))
		err = frame.Close()
	}
	if err != nil {
		sock.hangUp()
	}
}
